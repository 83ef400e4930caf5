from hvdkit.cli.main import main

main()
