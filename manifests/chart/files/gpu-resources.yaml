# The resources that count GPUs, as regular expressions, under the one after which
# their nodes' taint is usually named. A test holds them to the scheduler's own list.
nvidia.com/gpu:
- nvidia[.]com/gpu([.]shared)?
- nvidia[.]com/mig-([0-9]+c[.])?[0-9]+g[.][0-9]+gb([.-].*)?
- deviceclass[.]resource[.]kubernetes[.]io/(gpu|mig|vfio[.]gpu)[.]nvidia[.]com
amd.com/gpu:
- amd[.]com/(gpu|[sdtqc]px_nps[0-9]+)
- deviceclass[.]resource[.]kubernetes[.]io/gpu[.]amd[.]com
gpu.intel.com/i915:
- gpu[.]intel[.]com/(i915|xe|dxg)
- intel[.]com/gpu
- deviceclass[.]resource[.]kubernetes[.]io/gpu(-vfio)?[.]intel[.]com
