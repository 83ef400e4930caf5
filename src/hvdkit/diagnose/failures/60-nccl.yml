# NCCL's own warnings. PyTorch repeats the last one without its "NCCL WARN", so most patterns don't need that.

same-gpu:
  kind: nccl-runtime
  match: Duplicate GPU detected|Multiple Ranks are using the same GPU|allocated on device \d+ mismatchs with NCCL device
  look: gpus
  cause: Two ranks use the same GPU, or one rank uses two. NCCL needs each to have exactly its own.
  fix: |
    Start one rank per GPU, and after hvd.init() pick it by local rank:
    torch.cuda.set_device(hvd.local_rank())
    tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[hvd.local_rank()], "GPU")
  example: "init.cc:497 NCCL WARN Duplicate GPU detected : rank 6 and rank 0 both on CUDA device 1000"

nccl-within-a-node:
  kind: nccl-runtime
  match: |
    Error while (?:creating|attaching to) shared memory segment|WARN.*(?:posix_fallocate|shm_open|/dev/shm/nccl).*(?:failed|No space)
    failed to extend /dev/shm/nccl|WARN.*(?:Unable to allocate shared memory|Could not create shared memory|failed to create shared memory)
    failed to open CUDA IPC handle|(?:WARN|Cuda failure).*(?:peer access is not supported|failed to peer with device|Could not enable P2P|peer mapping resources)
    p2p\.cc:\d+ (?:\(\w+\) )?NCCL WARN Cuda failure (?:\d+ )?'(?:invalid (?:argument|device|resource)|operation not|OS call)|cudaIpcGetMemHandle failed :
    nvmlDeviceGetHandleByPciBusId\(\) failed: Not Found
    nvls\.cc:\d+ (?:\(\w+\) )?NCCL WARN Cuda failure|Failed to bind NVLink SHARP
    MNNVL \(cliqueSize \d+\) is available but not|P2P is disabled between NVLINK connected GPUs.*should not be the case
    WARN (?:Could not find real path of /sys|XML (?:Parse|Import|Topology|Graph|Mismatch)|Error : XML parser|Attribute \w+ of node \w+ not found)
    WARN (?:Could not find any local path from|No path computed to go from|Error : could not find CPU close)
    Failed to find reverse path from remNode|Could not find rev link for
  cause: NCCL can't use the node's shared memory, or CUDA, or a path between its GPUs, as this line says.
  fix: |
    <on shared memory|/dev/shm|shm_open|fallocate>Make /dev/shm larger (docker run --shm-size=1g), or at some cost in speed: export NCCL_SHM_DISABLE=1
    <on nvls|NVLink SHARP>To run without NVLink SHARP, until an admin has reset the GPUs: export NCCL_NVLS_ENABLE=0
    <on MNNVL>To run without NVLink between nodes, until an admin has set up IMEX: export NCCL_MNNVL_ENABLE=0
    <on P2P is disabled>Give an admin the output of `nvidia-smi nvlink --status`. Meanwhile: export NCCL_IGNORE_DISABLED_P2P=1
    <on alloc.h|shm.cc>In a container or VM without NUMA support: try NCCL_CUMEM_HOST_ENABLE=0, or failing that NCCL_CUMEM_ENABLE=0
    <on IPC|peer|p2p.cc|enable P2P|PciBusId>Let each rank see all of the node's GPUs (srun --gpu-bind=none, and no CUDA_VISIBLE_DEVICES of its own). Failing that, try NCCL_CUMEM_ENABLE=0, then NCCL_P2P_DISABLE=1.
    <else>Use an NCCL that is new enough for this hardware and built for the framework's CUDA, and no other machine's NCCL_TOPO_FILE.
  example: include/shm.h:48 NCCL WARN Error while creating shared memory segment nccl-shm-recv-1 (size 9637888)

nccl-cuda-call:
  like: nccl-within-a-node
  role: symptom
  match: |
    (?:alloc\.h|shm\.cc):\d+ (?:\(\w+\) )?NCCL WARN Cuda failure (?:\d+ )?'(?:invalid argument|operation not (?:supported|permitted))
    enqueue\.cc:\d+ (?:\(\w+\) )?NCCL WARN Cuda failure (?:\d+ )?'(?:invalid argument|named symbol not found)|Cuda failure (?:\d+ )?'named symbol not found
  outranks: [nccl-failed]

slingshot-without-vni:
  kind: network
  match: |
    NET/OFI Couldn't (?:open a fabric access|create) domain.*(?:RC: -38|Function not implemented)
    (?:fi_open domain|fi_domain).*Function not implemented
  outranks: [nccl-network-plugin]
  cause: >-
    libfabric may not open the card. On Slingshot, that happens in a step that has no virtual network (VNI), which Slurm
    by default gives only to steps of several nodes.
  fix: |
    For one node, if the site allows it: srun --network=single_node_vni ...
    Or, for one node only, where NCCL needs no network: export NCCL_NET=Socket
    Between nodes, start all ranks in one srun. To see whether a step has a VNI: srun printenv SLINGSHOT_VNIS
    For the admin: docs/install.md#slingshot-and-efa
  example: "NCCL WARN NET/OFI Couldn't open a fabric access domain. RC: -38, ERROR: Function not implemented"

nccl-network-plugin:
  kind: nccl-runtime
  match: 'Error: network [\w ]+ not found|Failed to initialize any NET plugin'
  look: nccl
  cause: NCCL can't start any network that it may use. If NCCL_NET names one, that one's plug-in or devices are missing.
  fix: |
    Load the module of the site's plug-in (libnccl-net.so), so that its folder is on LD_LIBRARY_PATH.
    Or let NCCL choose, which may mean slow sockets: unset NCCL_NET NCCL_NET_PLUGIN
  example: "net.cc:579 NCCL WARN Error: network AWS Libfabric not found."

nccl-ranks-disagree:
  kind: nccl-runtime
  role: symptom
  match: |
    message truncated : rece?iv\w+ \d+ bytes instead of|collective mismatch error|Bootstrap Root : (?:mismatch in|rank \d+ of \d+ ranks has already)
    Detected mixed local \w+ device counts across ranks.*Set
    Message truncated : received \d+,\d+ bytes|posted incorrect receive info
  outranks: [nccl-failed]
  cause: The ranks disagree on what they send. They have different NCCL versions, settings or network cards, or tensor sizes.
  fix: "Give all hosts the same NCCL version and variables, such as NCCL_SOCKET_IFNAME and NCCL_IB_HCA: srun --label env | grep NCCL_"
  example: "bootstrap.cc:77 NCCL WARN Message truncated : received 1024 bytes instead of 256"

nccl-card:
  like: nccl-verbs
  match: |
    NET/IB ?: Got completion .*with (?:error |status=)(?:4\b|IBV_WC_LOC_PROT_ERR)
    Call to ibv_reg_(?:dmabuf_)?mr\w* failed with error (?:Bad address|Invalid argument|Operation not)
    Attempted to (?:connect|merge) incompatible devices|device is incompatible with the local

nccl-verbs:
  kind: network
  role: symptom
  match: |
    NET/IB ?: Got completion .*with (?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR)|Call to ibv_modify_qp failed
    Call to (ibv_(?:create|reg|alloc|query|post)_\w+) failed|NET/IB: (mlx5dv_create_qp) failed
  outranks: [nccl-failed]
  look: nccl
  cause: A network card refused a call of NCCL's, or got no answer from another card.
  fix: |
    <on Bad address|LOC_PROT|error 4,|status=4 |reg_mr|reg_dmabuf>To do without GPUDirect RDMA, which needs ACS off and nvidia-peermem: export NCCL_NET_GDR_LEVEL=0
    Name only cards that work, are of one kind and reach each other (ibv_devinfo, ib_write_bw): export NCCL_IB_HCA=<device>
    <on modify_qp|error 12|RETRY_EXC>With RoCE, set NCCL_IB_GID_INDEX to a v2 GID with an IPv4 address (show_gids). If it fails only after a while, raise NCCL_IB_TIMEOUT to 22.
    <else>Check `ulimit -l`, and that a container has the host's version of OFED or rdma-core.
    To test over TCP, which is slow: export NCCL_IB_DISABLE=1
  example: "NCCL WARN NET/IB : Got completion with error 12, opcode 1, len 0, vendor err 129"

nccl-link-event:
  kind: network
  role: suspect
  severity: warning
  match: "NET/IB ?: .*Got (?:non-fatal )?async (?:error )?event ?: (?:port error|local catastrophic)"
  cause: A network card's link went down, or the card failed.
  fix: "Have an admin check the card and its cable (ibstat, mlxlink). To leave it out: export NCCL_IB_HCA='^<device>'"
  example: "NCCL WARN NET/IB : mlx5_3:1 Got async event : port error"

nccl-no-interface:
  like: wrong-interface
  match: "Bootstrap : no socket interface found|NET/Socket : (?:No usable listening interface|no interface found)"
  look: nccl

nccl-cannot-connect:
  like: wrong-interface
  role: symptom
  match: 'socket(?:Start|Poll)Connect: .*(?:failed|returned|exceeded)|socketPollConnect poll\(\) returned'
  outranks: [nccl-failed]
  look: nccl
