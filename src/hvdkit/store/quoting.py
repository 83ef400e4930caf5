"""Turns any text into one literal word of sh, csh or Tcl."""

import re
import shlex


def sh(text: object) -> str:
    return shlex.quote(str(text))


def csh(text: object) -> str:
    # History expansion and the end of the line both reach inside single quotes.
    return shlex.quote(str(text)).replace("!", "'\\!'").replace("\n", "\\\n")


def tcl(text: object) -> str:
    # Braces are escaped too, so that the word can stand inside a braced block.
    return '"' + re.sub(r'[\\"$\[\]{}]', r"\\\g<0>", str(text)).replace("\n", "\\n") + '"'
