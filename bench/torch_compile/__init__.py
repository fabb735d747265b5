"""Times irjit as a back end of torch.compile, beside the default one."""
