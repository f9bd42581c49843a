# shellcheck shell=bash
# Sourced by the demo and the tests, so that several ranks start on any one machine: as root, in a
# container, with fewer cores than ranks, with no network. Not for jobs on a cluster.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
export PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false
export UCX_TLS=self,sm FI_PROVIDER=tcp # for MPICH, on UCX or libfabric
export CUDA_VISIBLE_DEVICES= # several ranks could not share a workstation's one GPU
