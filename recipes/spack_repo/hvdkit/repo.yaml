repo:
  namespace: hvdkit
  api: v2.2
