# How a script loads a model, and what it gets.


def _load_scripted(f: str, map_location=None, _extra_files=None):
    assert _extra_files is None, (
        "_extra_files would get bytes, which scripts do not have; read irjit.load(f).metadata"
    )
    return prim.load_model(f, "torch.jit.load")


def _load_exported(f: str, *, extra_files=None):
    model = prim.load_model(f, "torch.export.load")
    if extra_files is not None:
        extra_files.update(prim.named_fields(model)["<metadata>"])
    return model


def _load_any(path: str):
    model = prim.load_model(path, "irjit.load")
    prim.set_field(model, "metadata", prim.named_fields(model)["<metadata>"])
    return model


def _module_module(self, check_guards: bool = True):
    assert "<metadata>" in prim.named_fields(self), "only an exported program has module()"
    return self


def _module_function(self, name: Optional[str] = None):
    return prim.bound_method(self, "forward" if name is None else name)


def _joined_path(folder: str, name: str) -> str:
    return name if name.startswith("/") or not folder else folder + "/" + name


def _folder_of(path: str) -> str:
    steps = [step for step in path.split("/") if step != "."]
    return "/".join(
        steps[:-1]
        if path and steps and steps[-1] != ".."
        else [step for step in steps if step] + [".."]
    )
