/* Tables of what functions from outside the script do with their arguments. */
#include "frontend/script/top_level/behaviour.h"

#include <string.h>

#include "frontend/script/state.h"
#include "support/memory.h"

/* PyTorch's operators that may give their first argument, or a view of it. */
static const char views[] =
    "Parameter Tensor adjoint alias alpha_dropout as_strided as_subclass as_tensor asarray "
    "bfloat16 "
    "bool broadcast_to byte cdouble cfloat char chunk conj conj_physical contiguous cpu cuda "
    "detach "
    "diagonal double dropout dropout1d dropout2d dropout3d dsplit expand expand_as "
    "feature_alpha_dropout flatten float from_dlpack from_numpy frombuffer half hsplit imag int "
    "long moveaxis movedim narrow numpy permute pin_memory positive ravel real reshape reshape_as "
    "resolve_conj resolve_neg select short split split_with_sizes squeeze sum_to_size swapaxes "
    "swapdims t tensor_split to to_dense transpose type type_as unbind unflatten unfold unsqueeze "
    "view view_as view_as_complex view_as_real vsplit";
static const char views_of_any[] = "atleast_1d atleast_2d atleast_3d broadcast_tensors cond einsum "
                                   "meshgrid while_loop ModuleList ParameterList";
static const char container_reads[] = "copy get items keys values _replace";
static const char container_stores[] =
    "append extend insert update setdefault register_buffer register_parameter add_module";
static const char container_changes[] = "pop remove clear sort reverse popitem";
static const char builtin_containers[] =
    "dict getattr list max min next sorted sum tuple _cached _as_member _enum_member _searched "
    "_apply_function";
static const char builtin_iterators[] =
    "enumerate filter iter map reversed zip _flattened _memoizing";
static const char builtin_values[] = "callable hasattr hash id input open type";
static const char draws[] = "alpha_dropout bernoulli binomial cauchy dropout dropout1d dropout2d "
                            "dropout3d exponential feature_alpha_dropout geometric gumbel_softmax "
                            "log_normal multinomial normal poisson rrelu uniform";

/* Code that we cannot run, but that only looks at its arguments. */
static const char *const observers[] = {"argparse.", "copy.deepcopy",  "datetime.",     "json.",
                                        "logging.",  "math.",          "matplotlib.",   "os.",
                                        "pathlib.",  "pickle.",        "pprint.",       "pylab.",
                                        "seaborn.",  "numpy.testing.", "numpy.linalg.", "sys.",
                                        "time.",     "timeit.",        "typing.",       "warnings.",
                                        "irjit.",    "onnx.",          "safetensors."};
static const char numpy_observers[] =
    "abs all allclose any array array_equal concatenate isclose isfinite isnan max mean min save "
    "savetxt savez savez_compressed sqrt stack std sum";
static const char observing_methods[] =
    "add_argument add_histogram add_scalar astype bar contour contourf debug error hist imshow "
    "info "
    "loglog plot semilogx semilogy set_title warning write writerow";

static bool may_be_true(const Syntax *argument) {
    return argument && argument->kind != SYNTAX_NONE &&
           (argument->kind != SYNTAX_BOOL || argument->integer);
}

static bool updates_statistics(const char *name, const Syntax *call) {
    enum { TRAINING = 6 };
    const Syntax *flag = call ? child(call, TRAINING) : NULL;
    return ends_with(name, "instance_norm") ||
           (ends_with(name, "batch_norm") && (may_be_true(keyword_argument(call, "training")) ||
                                              (may_be_true(flag) && flag->kind != SYNTAX_KEYWORD)));
}

static bool has_inplace_flag(const char *name, const Syntax *call) {
    /* By the position of `inplace` among the children of a call. */
    static const char *const names[] = {
        [2] = "relu relu6 silu selu mish hardsigmoid hardswish",
        [3] = "leaky_relu elu celu",
        [4] = ("hardtanh threshold dropout dropout1d dropout2d dropout3d alpha_dropout "
               "feature_alpha_dropout"),
        [5] = "rrelu"};
    for (size_t i = 2; call && i < COUNT_OF(names); i++)
        if (is_one_of(name, names[i]) && may_be_true(child(call, i)) &&
            child(call, i)->kind != SYNTAX_KEYWORD)
            return true;
    return may_be_true(keyword_argument(call, "inplace"));
}

static const char *state_changed_by(const char *name, const Syntax *call) {
    if (is_one_of(name, "manual_seed seed set_rng_state"))
        return STATE_SEED;
    if (starts_with(name, "rand") || is_one_of(name, draws))
        return STATE_RANDOM;
    if (!strcmp(name, "backward"))
        return STATE_GRADIENTS;
    bool makes_leaf = is_one_of(name, "Parameter requires_grad") ||
                      may_be_true(keyword_argument(call, "requires_grad"));
    return makes_leaf ? STATE_LEAVES : NULL;
}

static Behaviour behaviour_of_operator(const Module *module, const char *name, const Syntax *call) {
    bool is_in_place = ends_with(name, "_") && !ends_with(name, "__");
    const char *plain = arena_substring(module->arena, name, strlen(name) - is_in_place);
    bool has_flag = has_inplace_flag(name, call);
    bool has_out = keyword_argument(call, "out") || keyword_argument(call, "generator");
    return (Behaviour){.changes_first = is_in_place || has_flag,
                       .changes_all = has_out || updates_statistics(name, call) ||
                                      may_be_true(keyword_argument(call, "max_norm")) ||
                                      starts_with(name, "__set") || starts_with(name, "__i"),
                       .stores = !strcmp(name, "set_"),
                       .returns_first = is_in_place || has_flag || is_one_of(name, views),
                       .returns_any =
                           keyword_argument(call, "out") || is_one_of(name, views_of_any),
                       .state = state_changed_by(plain, call)};
}

static const Behaviour unknown = {
    .changes_all = true, .stores = true, .returns_any = true, .is_foreign = true};

static Behaviour behaviour_of_builtin(const char *name) {
    if (strchr(name, '.')) /* such as list.append */
        return unknown;
    if (!strcmp(name, "exec"))
        return (Behaviour){.state = STATE_EVERYTHING};
    if (is_one_of(name, "setattr delattr"))
        return (Behaviour){.changes_first = true, .stores = true, .returns_any = true};
    bool is_lazy = is_one_of(name, builtin_iterators);
    return (Behaviour){.returns_any = is_lazy || is_one_of(name, builtin_containers),
                       .is_lazy = is_lazy};
}

static Behaviour behaviour_of_torch(const Module *module, const char *path, const Syntax *call) {
    const char *name = strrchr(path, '.') + 1;
    if (starts_with(path, "torch.optim.") || starts_with(path, "torch.distributed.") ||
        is_one_of(name, "vector_to_parameters swap_tensors"))
        return unknown;
    if (is_one_of(name, "set_default_dtype set_default_tensor_type set_flush_denormal"))
        return (Behaviour){.state = STATE_EVERYTHING};
    if (starts_with(path, "torch.nn.init.") && strcmp(name, "calculate_gain") != 0)
        return (Behaviour){.changes_first = true, .returns_first = true, .state = STATE_RANDOM};
    Behaviour behaviour = behaviour_of_operator(module, name, call);
    behaviour.returns_any |= starts_with(path, "torch.func.") ||
                             starts_with(path, "torch.utils.") || starts_with(path, "torch.jit.") ||
                             is_one_of(name, "vmap compile");
    return behaviour;
}

Behaviour behaviour_of_path(const Module *module, const char *path, const Syntax *call) {
    if (is_one_of(path, LOADING_PATHS))
        return (Behaviour){.changes_all = keyword_argument(call, "extra_files"),
                           .loads_model = true,
                           .state = STATE_MODELS};
    if (starts_with(path, "builtins."))
        return behaviour_of_builtin(strchr(path, '.') + 1);
    if (starts_with(path, "torch."))
        return behaviour_of_torch(module, path, call);
    if (is_one_of(path, "exec setattr delattr") || is_one_of(path, builtin_values))
        return behaviour_of_builtin(path);
    bool observes = starts_with(path, "numpy.") && !keyword_argument(call, "out") &&
                    is_one_of(strchr(path, '.') + 1, numpy_observers);
    for (size_t i = 0; i < COUNT_OF(observers); i++)
        observes |= starts_with(path, observers[i]);
    if (is_one_of(path, "numpy.asarray typing.cast copy.copy"))
        return (Behaviour){.returns_any = true};
    return observes ? (Behaviour){0} : unknown;
}

Behaviour behaviour_of_method(const Module *module, const char *name, const Syntax *call) {
    bool stores = is_one_of(name, container_stores);
    bool changes = stores || is_one_of(name, container_changes);
    if (changes || is_one_of(name, container_reads))
        return (Behaviour){.changes_first = changes, .stores = stores, .returns_any = true};
    /* A generator's method, and NumPy's in-place ones that PyTorch has without the write. */
    if (is_one_of(name, "manual_seed fill put resize"))
        return (Behaviour){.changes_first = true, .returns_first = true};
    Behaviour behaviour = behaviour_of_operator(module, name, call);
    bool is_known = behaviour.changes_first || behaviour.returns_first ||
                    has_operator(module, "aten", name) || has_operator(module, "method", name) ||
                    is_one_of(name, observing_methods) || !strcmp(name, "format");
    return is_known ? behaviour : unknown;
}

bool is_descriptive_attribute(const char *name) {
    return is_one_of(name, "shape dtype device ndim layout requires_grad is_leaf");
}

bool converts_module(const Syntax *syntax) {
    const Syntax *callee = syntax && syntax->kind == SYNTAX_CALL ? child(syntax, 0) : NULL;
    return callee && callee->kind == SYNTAX_ATTRIBUTE &&
           is_one_of(callee->text, "to type float double half bfloat16");
}
