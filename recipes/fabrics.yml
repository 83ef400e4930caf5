# The networks that NCCL reaches only through a plug-in, and what their makers say to set for it.
#
#   names      found in a partition's `network`, in any case
#   devices    under /sys, on a node that has this network
#   source     where the settings are documented
#   env        for the module and jobs. Each gives way to a value of the site's or the user's
#   option     for the scheduler's own `network` option, where it has one
#   with_option  variables that need that option, so only hvdkit's jobs set them

slingshot:
  title: Slingshot
  names: 'slingshot(?!\W?10\b)|\bcxi\b'  # Slingshot 10 has RoCE cards
  devices: class/cxi/*
  source: HewlettPackard/shs-ccl-docs, nccl/nccl_tuning_guide.md and ccl_env.sh
  # Its NCCL_NET is left out: the same source warns against it on one node, and `verify` notices a fall back to sockets.
  env:
    FI_MR_CACHE_MONITOR: {value: userfaultfd, why: libfabric must notice when registered memory is remapped}
    FI_CXI_DISABLE_HOST_REGISTER: {value: "1", why: libfabric's own calls to register memory can deadlock NCCL}
    FI_CXI_DEFAULT_CQ_SIZE: {value: "131072", why: large jobs overflow the default completion queue}
    FI_CXI_DEFAULT_TX_SIZE: {value: "2048", why: large jobs have many sends waiting for their receivers}
    FI_CXI_RX_MATCH_MODE: {value: hybrid, why: software matches messages once the card has no room left}
    FI_CXI_RDZV_THRESHOLD: {value: "0", why: every message waits for its receiver}
    FI_CXI_RDZV_EAGER_SIZE: {value: "0", why: no part of a message is sent before its receiver is ready}
    NCCL_CROSS_NIC: {value: "1", why: "rings may change cards between nodes, which is faster in large jobs"}
    NCCL_NET_GDR_LEVEL: {value: PHB, why: "GPUDirect RDMA, though GPU and card meet only at the processor"}
    NCCL_SOCKET_IFNAME: {value: hsn, why: NCCL's ranks find each other over the fast network}
  option: disable_rdzv_get
  with_option:
    FI_CXI_RDZV_PROTO: {value: alt_read, why: the rendezvous protocol that suits NCCL on Slingshot}
    FI_CXI_RDZV_GET_MIN: {value: "0", why: alt_read takes no shortcut for small reads}

efa:
  title: EFA
  names: '\befa(v?\d)?\b'
  devices: bus/pci/drivers/efa/*:*
  source: aws/aws-ofi-nccl, doc/efa-env-var.md
  # From libfabric 1.18 and aws-ofi-nccl 1.7 on, the same source says to set nothing else.
  env:
    FI_EFA_USE_HUGE_PAGE: {value: "0", why: "or a data loader's fork can fail for lack of huge pages; it costs a little speed"}
