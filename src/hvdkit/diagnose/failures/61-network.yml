# The libraries under MPI and NCCL, and other errors in the communication between ranks.

card-not-accessible:
  kind: network
  role: suspect
  match: &card-not-accessible-match 'Call to ibv_open_device failed|NET/IB : Unable to open device|ibv_open_device\(\w+\) failed|Failed to open HCA'
  unless_seen: [nccl-uses-cards]
  cause: An InfiniBand card is listed, but can't be opened. A container may lack its device files, or the right verbs libraries.
  fix: |
    Check where the ranks run: ls -l /dev/infiniband/uverbs*; ibv_devinfo
    Give a container the devices (docker run --device=/dev/infiniband --cap-add=IPC_LOCK), and the host's version of OFED or rdma-core.
  example: "UCX  WARN  ibv_open_device(mlx5_0) failed: No such file or directory"

another-card-works:
  role: noise
  match: *card-not-accessible-match

ucx-no-such-device:
  like: transport-refuses
  role: suspect
  severity: warning
  match: UCX +WARN +(?:network )?(?:device|transport)s? (\S+) (?:is|are) not available

transport-refuses:
  kind: network
  match: |
    selected pml \w+, but peer|No components were able to be opened in the pml|PML \w+ cannot be selected
    process_vm_(?:readv|writev).*Operation not permitted|CMA is not available\. Set MV2_SMP_USE_CMA
    Internal MPI error! +Cannot read from remote process|ERROR: Linux kernel CMA support was requested
    PSM2? (?:was unable to open an endpoint|can't open hfi)|hfi_userinit\w*: assign_context command failed|PSM3 can't open nic unit
    can't open /dev/(?:ipath|hfi1)|Error obtaining unique transport key from|Initialization of PSM2? library failed
    Libfabric EFA provider is operating in a condition
    Please set MV2_USE_RDMA_CM=0|rdma_cm\w*\.c.*(?:rdma_(?:resolve_addr|bind_addr|connect)|get_local_ip).*(?:error|fail)
    UCX +ERROR +(?:Invalid value for (\w+):|The (TLs) list is empty)
    there is no valid pkey to use on|unable to find specified pkey 0x|Message size (\d+) bigger than supported by
    hdr\.pkt_type == MPIDI_NEM_TCP_SOCKSM_PKT_ID_INFO
  cause: The transport that MPI chose, or was told to use, doesn't work here.
  fix: |
    <on pml>Leave out any `--mca pml`, and let Open MPI choose: unset OMPI_MCA_pml OMPI_MCA_mtl
    <on bigger than|pml>Every node has this one, which may be slower: export OMPI_MCA_pml=ob1
    <on transport to|usable transports|not available|Invalid value|list is empty>Let UCX choose: unset UCX_NET_DEVICES UCX_TLS, and any UCX_ variable that the message names.
    <on dest_addr>Set UCX_NET_DEVICES to an interface or card that all hosts share (ip -brief address).
    <on /proc/|shmat>Give a node's containers one namespace (apptainer --sharens), or: export UCX_POSIX_USE_PROC_LINK=n
    <on pkey>Set UCX_IB_PKEY to one of /sys/class/infiniband/<device>/ports/1/pkeys/*
    <on process_vm|CMA|remote process>export UCX_TLS='^cma' MV2_SMP_USE_CMA=0 FI_SHM_DISABLE_CMA=1 I_MPI_SHM_LMT=shm OMPI_MCA_btl_vader_single_copy_mechanism=none
    <on PSM|hfi|ipath|transport key>Check the link (opainfo), and start no more ranks than cores. On one node, PSM3_DEVICES=self,shm needs no card. Without PSM: export OMPI_MCA_pml=ob1 FI_PROVIDER=tcp
    <on EFA provider>export FI_EFA_FORK_SAFE=1
    <on monitor|uffd>export FI_MR_CACHE_MONITOR=memhooks
    <on PtlTE|flow control|Cassini|UNDELIVERABLE>Unless the other rank had ended: export FI_CXI_RX_MATCH_MODE=hybrid FI_CXI_DEFAULT_CQ_SIZE=131072
    <on BTL OFI|btl_ofi>export OMPI_MCA_btl='^ofi'
    <on RDMA_CM>export MV2_USE_RDMA_CM=0
    <on pkt_type>Have the site's port scanner spare a range of ports, and name that in MPIR_CVAR_CH3_PORT_RANGE.
  example: "[n1:77] [[1,1],0] selected pml ucx, but peer [[1,1],4] on n2 selected pml ob1"

transport-failed:
  like: transport-refuses
  role: symptom
  match: |
    UCX +ERROR.*(?:no (?:active messages|auxiliary|remote registered memory access) transport to|no usable transports)
    open\(file_name=/proc/\d+/fd/\d+ .*failed: (?:Permission denied|No such file)|UCX +ERROR.*shmat\(shmid=\d+\) failed
    UCX +ERROR +connect\(fd=\d+, dest_addr=\S+ failed
    Failed \(ret = -?\d+\) to monitor addr|Failed to start \w+ memory monitor|<warn> .*ioctl/uffd\w* .*failed
    BTL OFI will now abort|btl_ofi\w*\.c:\d+:\w+\] fi_\w+
    LE resources not recovered during flow control|Cassini Event Queue overflow|PtlTE \d+:? ?\[Fatal\]
    OFI poll failed.*(?:UNDELIVERABLE|PTLTE_NOT_FOUND)
  outranks: [no-fabric, fabric-error]

card-gets-no-answer:
  like: no-fabric
  role: symptom
  match: Transport retry count exceeded on|retry count between two MPI|RETRY EXCEEDED ERROR|ibv_create_ah\(.*failed|UD endpoint.*unhandled timeout error
  unless_seen: [killed, peer-lost]
  outranks: [no-fabric, fabric-error]

libfabric-no-provider:
  kind: network
  role: symptom
  match: OFI (?:call )?(?:addr|fi_get)info(?:\(\))? failed|No libfabric providers|NET/OFI (?:No eligible providers|Unable to find a protocol that worked)
  unless_seen: [nccl-chose-a-network]
  cause: libfabric can't start, or has no provider that fits. FI_PROVIDER or FI_PROVIDER_PATH may not suit this node.
  fix: |
    List the providers on a compute node (fi_info -l), and name one in FI_PROVIDER; `tcp` is slow, but works everywhere.
    With Intel MPI, source its vars.sh, and unset UCX_TLS and UCX_NET_DEVICES. On one node, set I_MPI_FABRICS=shm. For the reason, FI_LOG_LEVEL=warn.
  example: "MPIDI_OFI_mpi_init_hook(1382): OFI addrinfo() failed (ofi_init.c:1382:No data available)"

libfabric-did-not-start:
  like: libfabric-no-provider
  role: symptom
  match: 'MPIDI_(?:OFI|NM)_(?:mpi_)?init\w*\(\d+\)\.*: *$'
  unless_seen: [libfabric-no-provider, no-fabric, locked-memory, transport-refuses, pmi-failed]

port-in-use:
  kind: network
  role: symptom
  match: '(?:Error|bind|listen)\b.*Address already in use|RuntimeError: Address already in use|EADDRINUSE|failed to bind to any port'
  cause: Another process already listens on this port. It is another job on the node, a leftover rank, or another rank of this job.
  fix: |
    See who has it: ss -ltnp 'sport = :<port>'
    Give each job a port of its own (for PyTorch, MASTER_PORT), and start a server on one rank only.
  example: "RuntimeError: The server socket has failed to bind to [::]:29500 (errno: 98 - Address already in use)."

torch-store-unreachable:
  kind: network
  role: symptom
  match: client socket has (?:timed out|failed to connect to any)|Timed out after \d+ seconds waiting for clients|RendezvousConnectionError
  cause: A rank can't reach PyTorch's store on rank 0's host. The address is wrong, a firewall is in the way, or rank 0 never started.
  fix: Set MASTER_ADDR to an address of rank 0's host that all nodes reach, not localhost, and open MASTER_PORT in the firewall.
  example: "torch.distributed.DistNetworkError: The client socket has timed out after 900s while trying to connect to (n1, 29500)."

gpu-support-off:
  kind: cuda-aware-mpi
  role: suspect
  match: MV2_USE_CUDA is not set|(?:please|must) set MV2_USE_CUDA|CUDA awareness is disabled by default.*(?:error|fail)
  cause: MPI's support for GPU buffers is turned off, or lacks a part.
  fix: |
    <on GTL>With NCCL, MPI needs none: export MPICH_GPU_SUPPORT_ENABLED=0. Otherwise build with your craype-accel module loaded.
    <on GPUDirect|gdr>Have an admin load nvidia-peermem and gdrdrv, or: export UCX_IB_GPU_DIRECT_RDMA=no UCX_TLS='^gdr_copy' MV2_USE_GDRCOPY=0
    <else>export MV2_USE_CUDA=1 MV2_SUPPORT_DL=1
  example: MVAPICH2 has been built with support for CUDA. However, MV2_USE_CUDA is not set to 1.

gpu-support-incomplete:
  like: gpu-support-off
  match: GTL library is not linked|Couldn't enable GPUDirect RDMA|gdr_(?:open|pin_buffer) failed|[fF]ailed to open gdr ?copy

not-cuda-aware:
  kind: cuda-aware-mpi
  match: |
    Read -1, expected \d+, errno ?= ?14\b|process_vm_(?:readv|writev).*Bad address|writev? (?:error|failed).*Bad address
    The user requested CUDA support with the|(?:was )?not (?:built|compiled|configured) with CUDA.aware|is not CUDA-aware
    ibv_reg_mr\(.*failed: Bad address|UCX +ERROR.*(?:no|not|cannot find) .*\bcuda\b.*(?:memory|transport|protocol)
    cannot find remote protocol for.*cuda|MV2_USE_CUDA.*(?:not (?:built|configured)|without) .*CUDA
  look: buffers
  cause: MPI was given a pointer that it can't read. With HOROVOD_GPU_OPERATIONS=MPI, it isn't CUDA-aware, or that is turned off.
  fix: |
    Turn on MPI's CUDA support: OMPI_MCA_opal_cuda_support=true, MV2_USE_CUDA=1, MPICH_GPU_SUPPORT_ENABLED=1 or I_MPI_OFFLOAD=1
    Open MPI and UCX must both be built --with-cuda, and UCX_TLS, if set, must include cuda; an old UCX needs UCX_MEMTYPE_CACHE=n.
    Or let NCCL move GPU tensors.
    <rebuild --gpu nccl>
  example: "[n1:2773] Read -1, expected 67108864, errno = 14"

device-pointer-crash:
  like: not-cuda-aware
  match: "Signal code: Invalid permissions|invalid permissions for mapped object"
  if_seen: [mpi-frames]

mpi-cuda-call:
  kind: cuda-aware-mpi
  role: symptom
  match: |
    The call to cu(?:Ipc|Memcpy|Event|Stream)\w* failed|CUDA: Error in cuMemcpy|GTL[_ ]DEBUG: .*(?:invalid|error)
    UCX +ERROR +cu(?:da)?(?:Ipc|Ctx|Mem|Pointer|Stream|Event)\w*\(
  cause: MPI's own CUDA support failed. It needs each rank to pick its GPU first, and to see all of the node's GPUs.
  fix: |
    Don't set CUDA_VISIBLE_DEVICES for each rank; with srun use --gpus-per-node and --gpu-bind=none. Or turn CUDA IPC off:
    export UCX_TLS='^cuda_ipc' OMPI_MCA_btl_smcuda_use_cuda_ipc=0 MPICH_GPU_IPC_ENABLED=0 MV2_CUDA_IPC=0
  example: The call to cuIpcGetMemHandle failed. This means the GPU RDMA protocol

wrong-interface:
  kind: network
  match: |
    received unexpected process identifier|Open MPI (?:accepted a TCP connection from what|detected an inbound MPI TCP)
    None of the TCP networks specified|An invalid value was given for (?:btl|oob)_tcp_if|No sockets were able to be opened
    Unable to find a set of common task-to-task|No available network interface found|Cannot find an IPv4 address of the common
    unable to connect to .* on any of the (?:following )?addresses|NoValidAddressesFound
    \bWARN.*(?:no socket interface found|No usable listening interface|no interface found)|unable to find interface \w
    connect(?:\(\))? to (?:172\.17\.0|192\.168\.122)\.\d+.* failed
    verify NCCL_OOB_NET_IFNAME|NET/IB : No IP interface found
    Match incoming connection from .* failed|Unable to find reachable pairing between local and remote
    No network interfaces were found for out-of-band|networks to be excluded for TCP out-of-band|Open MPI failed to handshake with a connecting peer
    Unable to find (?:address for|interface for):|gloo\S*\] .*Unable to find address for |gloo\S*\] .*(?:connect|remote=) ?\[127\.0\.[01]\.1\].*(?:refused|SO_ERROR)
  look: interface
  cause: >-
    A process can't connect to another host. Its interface is missing or leads elsewhere, a firewall is in the way, or
    the other side isn't running.
  fix: |
    <on NCCL|Net :|socketStart|socketPoll|socket interface>Set NCCL_SOCKET_IFNAME to an interface that all hosts share (ip -brief address).
    <on gloo|horovod|task>Give an interface that all hosts share (ip -brief address) to horovodrun's --network-interface, or PyTorch's GLOO_SOCKET_IFNAME.
    <else>Name an interface that all hosts share (ip -brief address) in OMPI_MCA_btl_tcp_if_include and OMPI_MCA_oob_tcp_if_include; for others, in NCCL_SOCKET_IFNAME or FI_TCP_IFACE.
    The firewall must let the hosts reach each other on all TCP ports, and no host's name may resolve to 127.x. Docker needs --network=host.
    <on Timed out waiting>If the hosts are only slow to start, raise horovodrun's --start-timeout.
  example: "[btl_tcp_endpoint.c:638] received unexpected process identifier [[39817,1],3]"

unknown-host:
  kind: network
  match: |
    Could not resolve hostname|gethostbyname (?:failed|error)|unable to get host address|Unable to resolve "[\w.-]+"
    (?:hydra|HYDU?_|MPID|gloo|NCCL WARN|getaddrinfo failed for).*(?:Name or service not known|failure in name resolution)
    srun: error: .*(?:Unable to resolve|can't find address for host)|ORTE.*unable to resolve
    \bWARN.*error encountered when getting address info
  cause: A host's name can't be resolved.
  fix: |
    On every host, this must print an address other than 127.x for each of the others: getent hosts <host>
    If it doesn't, correct the name in the host list, or add it to /etc/hosts.
  example: "ssh: Could not resolve hostname n2: Name or service not known"

unknown-host-in-python:
  like: unknown-host
  match: socket\.gaierror
  after: in-horovod-network

no-ssh:
  kind: network
  match: |
    ssh: connect to host|could not connect to some hosts via ssh|ssh (?:was )?not successful for host|Host key verification failed
    Permission denied \((?:publickey|gssapi|password)|(?:kex|ssh)_exchange_identification:|Access denied by pam_slurm
  not_after: [building]
  look: daemons
  cause: The launcher can't log in to another host by ssh without a prompt.
  fix: |
    In a Slurm job, use srun, which needs no ssh. Otherwise this must work: ssh -o BatchMode=yes <host> true
    <on Permission denied>Copy your key there: ssh-copy-id <host>
    <on Host key>Log in there once by hand, and accept the host's key.
    <on connect to host>Start sshd there and open its port. For another port: horovodrun -p PORT
  example: "ssh: connect to host n2 port 22: Connection timed out"

no-fabric:
  kind: network
  role: symptom
  match: |
    UCX +ERROR.*(?:Destination is unreachable|No such device)|ucp_ep_create.*failed|Failed to resolve UCX endpoint
    OFI (?:get address vector|endpoint open|fi_open domain|EP enable|address vector|fi_fabric).* fail
    At least one pair of MPI processes are unable to reach|at least one MPI process is unreachable
    fabric is not available and fallback
    Open MPI failed an OFI Libfabric library call|No IB device found|No active HCAs found
    \bWARN.*(?:RETRY_EXC_ERR|async fatal event)
    NCCL WARN NET/OFI Couldn't (?:open|enable|allocate|bind).*ERROR: (?:Invalid argument|No )
    OFI MTL was not able to find endpoint information
  cause: The fast network that MPI or NCCL chose is missing, reports an error, or doesn't reach another host.
  fix: |
    List a compute node's devices (ibv_devinfo; ucx_info -d; fi_info -l), and name one that works in UCX_NET_DEVICES,
    NCCL_IB_HCA or FI_PROVIDER. To test over TCP, which is slow: export UCX_TLS=tcp,sm,self FI_PROVIDER=tcp NCCL_IB_DISABLE=1
    <on retry|create_ah|timeout>Test the link with ib_write_bw. With RoCE, set UCX_IB_GID_INDEX to a routed GID (show_gids).
  example: At least one pair of MPI processes are unable to reach each other for

cannot-connect:
  like: wrong-interface
  role: symptom
  match: |
    Open MPI failed to TCP connect|connect\(\) to \S+ failed|unable to complete a TCP connection|make a TCP connection between two hosts
    P?[OR]RTE (?:does not know how to route|is unable to establish)|No route to host
    unable to connect from "|unable to connect to server \S+ at port|Timed out waiting for (?:tasks to (?:start|update)|task-to-task|all tasks to)
    (?:WARN|\bNet :).*(?:(?:Call to connect|Connect to \S+|connect returned).*(?:failed|timeout|timed out|refused|unreachable|abort)|failed : Connection refused)
    gloo\S*\] (?:connect \S+|Connect timeout)|pair\.cc:\d+\] [cC]onnect(?: |FullMesh)|connectFullMesh failed|Wait timeout (?:after \d+ seconds )?for key
    HTTP (?:GET |PUT )?request failed|(?:Read data from|Put data input) KVStore server failed
    \bWARN.*(?:Socket creation failed|Call to (?:bind|listen) failed|wrong magic|wrong type)
    (?:btl|oob)[_:] ?tcp\S*.*(?:Connection (?:refused|timed out)|Network is unreachable)|MPID_nem_tcp_connpoll|Communication error with rank \d+: Connection (?:refused|timed)
  outranks: [nccl-failed]

daemons-not-started:
  kind: worker-environment
  role: suspect
  match: |
    unable to reliably start one or more daemons|Launching horovod(?:run)? task function was not successful|A daemon (?:\(pid \d+\) )?died unexpectedly with status 127
    daemon has unexpectedly failed after launch
  unless_seen: [no-ssh, unknown-host, wrong-interface, cannot-connect, remote-program, remote-file]
  look: daemons
  cause: >-
    The launcher's daemon on another host ended, or never started. That host may lack the MPI, the scheduler or ssh may
    have refused to start it, or it couldn't connect back.
  fix: |
    <on proxy|HYDU_|unable to connect>To see which, run `hostname` with -verbose. -iface chooses Hydra's interface, and -launcher how it starts (Intel MPI: I_MPI_HYDRA_IFACE, I_MPI_HYDRA_BOOTSTRAP).
    <on task function>To see which, run it again with: horovodrun --verbose ...
    <else>To see which: mpirun --mca plm_base_verbose 5 --leave-session-attached hostname
    In a Slurm job, srun needs no such daemon. Otherwise call the launcher by its full path: $(which mpirun) -x PATH -x LD_LIBRARY_PATH ...
  example: ORTE was unable to reliably start one or more daemons.

gpu-memory:
  kind: rank-died
  role: symptom
  match: |
    (?:Error|Exhausted)\b.*(?:CUDA out of memory|OOM when allocating|CUDA error: out of memory)|Cuda failure (?:\d+ )?'out of memory'
    (?:Error|what\(\)).*cuda runtime error \(2\)|cuda\w+ failed: out of memory|WARN Failed to CUDA (?:calloc|malloc)
    (?:Error|Internal)\b.*(?:CUDA_ERROR_OUT_OF_MEMORY|CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED)
    Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR|failed to create cublas handle: CUBLAS_STATUS_NOT_INIT
    \bE(?:\d{4})? .*\] failed to allocate .*CUDA_ERROR_OUT_OF_MEMORY
  cause: A rank found too little free GPU memory. Its model or batch is too large, or another process or rank holds the GPU.
  fix: |
    nvidia-smi shows which. If ranks share a GPU, pick it by hvd.local_rank() before anything else uses CUDA.
    Otherwise lower the batch size. With TensorFlow, leave room for NCCL and cuDNN: export TF_FORCE_GPU_ALLOW_GROWTH=true
  example: "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB"

peer-lost:
  like: rank-exit
  role: aftermath
  match: |
    Connection closed by (?:remote )?peer|(?:readv?|recv|Read error|writev?|send)\b.*(?:Connection reset by peer|Broken pipe)
    remote process exited or there was a network error|peer process has unexpectedly disconnected
    has lost communication with (?:a remote|its) daemon|Read -1, expected \d+, errno ?= ?3\b|pair\.cc:\d+\] Socket (?:unexpectedly )?closed
    NET/IB ?: Got completion .*with (?:error |status=)(?:5\b|IBV_WC_WR_FLUSH_ERR)
  if_seen: [launched, shut-down, aborted, nccl-failed, nccl-debug, gloo-error]

fabric-error:
  like: no-fabric
  role: symptom
  match: |
    \): OFI .*(?:fail|error)|\bfi_\w+(?:\(\))? (?:error|fail)|(?:error|failed).*\bfi_(?:cq|av|ep|mr|t?send|t?recv)|OFI MTL is aborting
    UCX +ERROR|UCX function returned with (?:error|failed)|btl_openib\w*\.c:\d+:\w+\] error|\bibv_\w+(?:\(\))? failed|Got completion with error
    NET/OFI Request .*completed with error|\[(?:rdma_\w+|handle_cqe|ring_startup|mv2_\w*(?:ib|hca)\w*)\].*(?:fail|error)|DAPL.*(?:fail|error)|dapl fabric is not
  if_seen: [aborted, crashed, rank-exit, shut-down]
  unless_seen: [peer-lost, killed]

nccl-failed:
  kind: nccl-runtime
  role: symptom
  match: '(?-i:nccl[A-Z]\w+) failed: |NCCL WARN Cuda failure|\bWARN Cuda failure|NCCL (?:error(?: in|:| \d)|failure)|(?-i:nccl(?:UnhandledCuda|System|Internal)Error|ncclInvalid)'
  unless_seen: [peer-lost]
  look: nccl
  cause: NCCL failed, with a class of error that has many causes.
  fix: |
    <unless nccl-debug>For NCCL's own log, run again with: export NCCL_DEBUG=INFO
    <if nccl-debug>NCCL's reason is in the first "NCCL WARN" line, perhaps in another rank's file.
    <on invalid usage|InvalidUsage>Check that each rank has a GPU of its own.
    <on cuda error|CudaError|Cuda failure>Check that the driver supports NCCL's CUDA: hvdkit doctor
    <else>Try one at a time, since each costs speed: NCCL_IB_DISABLE=1, NCCL_P2P_DISABLE=1, NCCL_SHM_DISABLE=1, or NCCL_SOCKET_IFNAME
    <else>A container needs --shm-size=1g or --ipc=host, and --ulimit memlock=-1.
  example: "ncclCommInitRank failed: unhandled system error"
