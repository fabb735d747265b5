"""Times every operator of OpInfo beside eager PyTorch, at a usual size and at ten times that."""
