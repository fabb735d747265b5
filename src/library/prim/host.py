# What stands in for the parts of a host's operator that the host left out.


@helper
def missing_derivative(grad, result, *arguments):
    raise RuntimeError("this operator has only a kernel: give it a derivative or a script body")
