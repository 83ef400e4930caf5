# Names and numbers that a row's `cause` and `fix` can take from the log, written there as <device>, <host> and so on.
# A value is the capturing group of the first pattern that matches the finding's evidence; failing that, `otherwise`.
# Fixes are pasted into shells, so no group may match a space, a quote or another character that a shell interprets.

device:
  match: |
    \b((?:mlx[45]|hfi1|bnxt_re|irdma|qib|efa|rdmap|cxi)\w*\d)\b
  otherwise: CARD

host:
  match: |
    resolve hostname ([\w.-]+)|connect to host ([\w.-]+)|get host address for ([\w.-]+)|Unable to resolve "([\w.-]+)"
    find address for(?::| host) ([\w.-]+)|gethostbyname failed, ([\w.-]+)|successful for host ([\w.-]+)
  otherwise: HOST

node:
  match: |
    (?:failed on node|Node failure on|failure of node|TERMINATED ON) ([\w.-]*\w)|\*\*\* (?:JOB|STEP) \S+ ON ([\w.-]+)
    \bon node ([\w.-]*\w)|srun: error: ([\w.-]+): tasks? |RUNNING AT ([\w.-]+)|Local host: +([\w.-]+)
  otherwise: NODE

job:
  match: |
    (?:\bJOB|\bSTEP|StepId=|JobId=|for job) ?(\d+)
  otherwise: JOB

port:
  match: |
    (?:\]|\d\.\d+):(\d{2,5})\b|\bport:? (\d{2,5})\b
  otherwise: PORT

file:
  match: |
    (?:exists|directory|denied|not empty): '([\w./+-]+)'|(?:Directory|Location given): +([\w./+-]+)|TMPDIR \[([\w./+-]+)\]
    (?:hostfile|host file|std(?:out|err) file):?\s+'?([\w./+-]+)
  otherwise: PATH
