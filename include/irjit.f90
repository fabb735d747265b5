! irjit's JIT for Fortran 2018. Compile this file with your program, and link with -lirjit.
!
!     type(irjit_model) :: model
!     call model%load("potential.pt2")
!     call model%set("positions", positions)
!     call model%run()
!     call model%get(1, energy)
!     call model%close()
!
! An array has the model's axes in reverse order, so the model's [n, 3] is (3, n) here. Arrays are
! copied in and out. A subroutine that fails sets its optional `status` to an irjit_error_kind, and
! the model's `message` says why; without `status`, it stops the program. Do not copy a model, and
! use each from one thread at a time.
module irjit
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    private

    ! The numbers and the structs of irjit.h. An options struct may end early.
    integer(c_int), parameter :: error_invalid = 1
    integer(c_int), parameter :: kind_none = 1, kind_tensor = 6, kind_list = 7, kind_dict = 9
    integer(c_int), parameter :: kind_float = 4, kind_string = 5
    integer(c_int), parameter :: i32 = 3, i64 = 4, f32 = 6, f64 = 7, c64 = 9, c128 = 10, bool8 = 11

    type, bind(c) :: engine_options
        integer(c_size_t) :: size
        integer(c_int32_t) :: threads = 0
        integer(c_int8_t) :: flags(4) = 0_c_int8_t
    end type

    type, bind(c) :: c_strings
        type(c_ptr) :: items = c_null_ptr
        integer(c_size_t) :: count = 0
    end type

    type, bind(c) :: function_options
        integer(c_size_t) :: size
        type(c_ptr) :: name = c_null_ptr
        type(c_strings) :: shapes, weights, taps
        logical(c_bool) :: reports_changes = .false.
        type(c_strings) :: state
        logical(c_bool) :: returns_state = .false.
        type(c_strings) :: jacobians, hessians, vjp, jvp
        type(c_ptr) :: objective = c_null_ptr
    end type

    type, bind(c) :: port_struct
        type(c_ptr) :: name, type
        integer(c_int) :: kind, dtype
        integer(c_int32_t) :: rank
        logical(c_bool) :: optional
        type(c_ptr) :: sizes, size_names, items
        integer(c_size_t) :: item_count
        type(c_ptr) :: key, next
    end type

    type :: named_value
        character(len=:), allocatable :: name
        type(c_ptr) :: value = c_null_ptr
    end type

    type :: name_list
        type(named_value), allocatable :: names(:) ! with no values
        type(c_ptr), allocatable :: addresses(:)
    end type

    type, public :: irjit_model
        character(len=:), allocatable :: message ! of the latest failure
        type(c_ptr), private :: engine = c_null_ptr, module = c_null_ptr
        type(c_ptr), private :: function = c_null_ptr, result = c_null_ptr
        character(len=:), allocatable, private :: function_name, objective
        type(name_list), private :: ties, jacobians, hessians, vjp, jvp
        type(named_value), allocatable, private :: inputs(:) ! owned
        type(named_value), allocatable, private :: outputs(:) ! borrowed from the result
    contains
        procedure :: load, run, reset, output_count, output_index, output_shape, metadata
        procedure :: close => close_model
        procedure, private :: set_f32, set_f64, set_i32, set_i64, set_bools, set_logical, set_text
        procedure, private :: get_f32, get_f64, get_i32, get_i64, get_bools
        procedure, private :: set_c64, set_c128, get_c64, get_c128
        ! set(name, value, status): an input, or an item such as "data.positions". It stays for
        ! later runs, with whatever the model writes to it; but one that is state serves one run.
        generic :: set => set_f32, set_f64, set_i32, set_i64, set_bools, set_logical, set_text
        generic :: set => set_c64, set_c128
        ! get(index, array, status): an output of the latest run, converted to the array's type.
        generic :: get => get_f32, get_f64, get_c64, get_c128, get_i32, get_i64, get_bools
    end type

    interface
        type(c_ptr) function irjit_engine_create(options, engine) bind(c)
            import
            type(engine_options), intent(in) :: options
            type(c_ptr), intent(out) :: engine
        end function
        type(c_ptr) function irjit_module_metadata(module, key, size) bind(c)
            import
            type(c_ptr), value :: module
            character(kind=c_char), intent(in) :: key(*)
            integer(c_size_t), intent(out) :: size
        end function
        type(c_ptr) function irjit_function_create(module, options, function) bind(c)
            import
            type(c_ptr), value :: module
            type(function_options), intent(in) :: options
            type(c_ptr), intent(out) :: function
        end function
        type(c_ptr) function irjit_call(function, arguments, count, options, result) bind(c)
            import
            type(c_ptr), value :: function, options
            type(c_ptr), intent(in) :: arguments(*)
            integer(c_size_t), value :: count
            type(c_ptr), intent(out) :: result
        end function
        type(c_ptr) function irjit_bool_create(engine, truth, value) bind(c)
            import
            type(c_ptr), value :: engine
            logical(c_bool), value :: truth
            type(c_ptr), intent(out) :: value
        end function
        type(c_ptr) function irjit_int_create(engine, number, value) bind(c)
            import
            type(c_ptr), value :: engine
            integer(c_int64_t), value :: number
            type(c_ptr), intent(out) :: value
        end function
        type(c_ptr) function irjit_float_create(engine, number, value) bind(c)
            import
            type(c_ptr), value :: engine
            real(c_double), value :: number
            type(c_ptr), intent(out) :: value
        end function
        type(c_ptr) function irjit_container_create(engine, kind, items, count, value) bind(c)
            import
            type(c_ptr), value :: engine
            integer(c_int), value :: kind
            type(c_ptr), intent(in) :: items(*)
            integer(c_size_t), value :: count
            type(c_ptr), intent(out) :: value
        end function
        type(c_ptr) function irjit_tensor_create(engine, dtype, rank, sizes, value) bind(c)
            import
            type(c_ptr), value :: engine
            integer(c_int), value :: dtype, rank
            integer(c_int64_t), intent(in) :: sizes(*)
            type(c_ptr), intent(out) :: value
        end function
        type(c_ptr) function irjit_tensor_convert(engine, tensor, dtype, value) bind(c)
            import
            type(c_ptr), value :: engine, tensor
            integer(c_int), value :: dtype
            type(c_ptr), intent(out) :: value
        end function
        integer(c_size_t) function irjit_dtype_size(dtype) bind(c)
            import
            integer(c_int), value :: dtype
        end function
        integer(c_int64_t) function irjit_value_int(value) bind(c)
            import
            type(c_ptr), value :: value
        end function
        real(c_double) function irjit_value_float(value) bind(c)
            import
            type(c_ptr), value :: value
        end function
        subroutine irjit_error_destroy(error) bind(c)
            import
            type(c_ptr), value :: error
        end subroutine
        subroutine irjit_engine_destroy(engine) bind(c)
            import
            type(c_ptr), value :: engine
        end subroutine
        type(c_ptr) function irjit_module_state(module) bind(c)
            import
            type(c_ptr), value :: module
        end function
        subroutine irjit_state_reset(state) bind(c)
            import
            type(c_ptr), value :: state
        end subroutine
        subroutine irjit_module_destroy(module) bind(c)
            import
            type(c_ptr), value :: module
        end subroutine
        subroutine irjit_function_destroy(function) bind(c)
            import
            type(c_ptr), value :: function
        end subroutine
        subroutine irjit_value_destroy(value) bind(c)
            import
            type(c_ptr), value :: value
        end subroutine
        type(c_ptr) function irjit_error_message(error) bind(c)
            import
            type(c_ptr), value :: error
        end function
        type(c_ptr) function irjit_value_share(value) bind(c)
            import
            type(c_ptr), value :: value
        end function
        type(c_ptr) function irjit_value_string(value) bind(c)
            import
            type(c_ptr), value :: value
        end function
        type(c_ptr) function irjit_tensor_sizes(tensor) bind(c)
            import
            type(c_ptr), value :: tensor
        end function
        type(c_ptr) function irjit_tensor_data(tensor) bind(c)
            import
            type(c_ptr), value :: tensor
        end function
        integer(c_int) function irjit_error_get_kind(error) bind(c)
            import
            type(c_ptr), value :: error
        end function
        integer(c_int) function irjit_value_kind(value) bind(c)
            import
            type(c_ptr), value :: value
        end function
        integer(c_int) function irjit_tensor_rank(tensor) bind(c)
            import
            type(c_ptr), value :: tensor
        end function
        type(c_ptr) function irjit_value_item(value, index) bind(c)
            import
            type(c_ptr), value :: value
            integer(c_size_t), value :: index
        end function
        type(c_ptr) function irjit_function_parameter(function, index) bind(c)
            import
            type(c_ptr), value :: function
            integer(c_size_t), value :: index
        end function
        type(c_ptr) function irjit_function_output(function, index) bind(c)
            import
            type(c_ptr), value :: function
            integer(c_size_t), value :: index
        end function
        type(c_ptr) function irjit_function_find(function, text) bind(c)
            import
            type(c_ptr), value :: function
            character(kind=c_char), intent(in) :: text(*)
        end function
        type(c_ptr) function irjit_module_load_weights(module, text) bind(c)
            import
            type(c_ptr), value :: module
            character(kind=c_char), intent(in) :: text(*)
        end function
        type(c_ptr) function irjit_module_load(engine, text, made) bind(c)
            import
            type(c_ptr), value :: engine
            character(kind=c_char), intent(in) :: text(*)
            type(c_ptr), intent(out) :: made
        end function
        type(c_ptr) function irjit_string_create(engine, text, made) bind(c)
            import
            type(c_ptr), value :: engine
            character(kind=c_char), intent(in) :: text(*)
            type(c_ptr), intent(out) :: made
        end function
    end interface

contains

    ! Loads a .onnx, .py, .ir, .pt or .pt2 file. `function` is the model's entry by default,
    ! `weights` is a file for a script's parameters, and 0 threads is one for each CPU.
    ! Each of `state` is "INPUT=OUTPUT": the output is that input in the next run.
    ! The next four name inputs or weights by which to differentiate the output `objective`, or else
    ! the first. Each adds outputs, such as "vjp_positions", as irjit_function_options describes.
    subroutine load(model, path, function, weights, threads, status, state, &
            jacobian, hessian, vjp, jvp, objective)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: path
        character(len=*), intent(in), optional :: function, weights, state(:), objective
        character(len=*), intent(in), optional :: jacobian(:), hessian(:), vjp(:), jvp(:)
        integer, intent(in), optional :: threads
        integer, intent(out), optional :: status
        type(engine_options) :: options

        call model%close()
        allocate(model%inputs(0), model%outputs(0))
        call set_names(model%ties, state)
        call set_names(model%jacobians, jacobian)
        call set_names(model%hessians, hessian)
        call set_names(model%vjp, vjp)
        call set_names(model%jvp, jvp)
        if (present(objective)) model%objective = c_text(objective)
        options%size = c_sizeof(options)
        if (present(threads)) options%threads = threads
        if (present(function)) model%function_name = c_text(function)
        if (failed(model, irjit_engine_create(options, model%engine), status)) return
        if (failed(model, irjit_module_load(model%engine, c_text(path), model%module), &
                status)) return
        if (present(weights)) then
            if (failed(model, irjit_module_load_weights(model%module, c_text(weights)), &
                    status)) return
        end if
        if (failed(model, create_function(model, model%inputs), status)) return
    end subroutine

    subroutine close_model(model)
        class(irjit_model), intent(inout) :: model
        integer :: i

        if (.not. allocated(model%inputs)) return
        do i = 1, size(model%inputs)
            call irjit_value_destroy(model%inputs(i)%value)
        end do
        call irjit_value_destroy(model%result)
        call irjit_function_destroy(model%function)
        call irjit_module_destroy(model%module)
        call irjit_engine_destroy(model%engine)
        model%result = c_null_ptr
        model%function = c_null_ptr
        model%module = c_null_ptr
        model%engine = c_null_ptr
        deallocate(model%inputs, model%outputs)
        if (allocated(model%objective)) deallocate(model%objective)
        if (allocated(model%function_name)) deallocate(model%function_name)
    end subroutine

    ! An extra file of an archive, or one of ONNX's metadata_props; empty if there is none.
    function metadata(model, key) result(text)
        class(irjit_model), intent(in) :: model
        character(len=*), intent(in) :: key
        character(len=:), allocatable :: text
        type(c_ptr) :: address
        integer(c_size_t) :: length

        text = ""
        if (.not. c_associated(model%module)) return
        address = irjit_module_metadata(model%module, c_text(key), length)
        if (length > 0) text = counted_text(address, length)
    end function

    ! Calls the function, and first compiles it if the inputs are of a new kind.
    subroutine run(model, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(out), optional :: status
        type(c_ptr), allocatable :: arguments(:)
        type(c_ptr) :: error, port, argument
        integer :: i

        if (is_closed(model, status)) return
        call irjit_value_destroy(model%result)
        model%result = c_null_ptr
        deallocate(model%outputs)
        allocate(model%outputs(0), arguments(0))
        error = c_null_ptr
        do
            port = irjit_function_parameter(model%function, size(arguments, kind=c_size_t))
            if (.not. c_associated(port) .or. c_associated(error)) exit
            call assemble(model, port, argument, error)
            arguments = [arguments, argument]
        end do
        if (.not. c_associated(error)) error = irjit_call(model%function, arguments, &
                size(arguments, kind=c_size_t), c_null_ptr, model%result)
        do i = 1, size(arguments)
            call irjit_value_destroy(arguments(i))
        end do
        if (failed(model, error, status)) return
        call list_results(model)
        call forget_first_state(model)
    end subroutine

    subroutine forget_first_state(model)
        type(irjit_model), intent(inout) :: model
        type(port_struct), pointer :: port
        type(c_ptr) :: address
        integer :: i

        do i = 1, size(model%inputs)
            address = irjit_function_find(model%function, c_text(model%inputs(i)%name))
            call c_f_pointer(address, port)
            if (.not. c_associated(port%next)) cycle
            call irjit_value_destroy(model%inputs(i)%value)
            model%inputs(i)%value = c_null_ptr
        end do
    end subroutine

    ! Undoes what runs have changed in the model's state.
    subroutine reset(model)
        class(irjit_model), intent(inout) :: model

        if (c_associated(model%module)) call irjit_state_reset(irjit_module_state(model%module))
    end subroutine

    ! Outputs are the result's tensors and numbers, counted from 1, with containers flattened.
    integer function output_count(model)
        class(irjit_model), intent(in) :: model

        output_count = 0
        if (allocated(model%outputs)) output_count = size(model%outputs)
    end function

    ! The first output that has this name or key, or 0.
    integer function output_index(model, name)
        class(irjit_model), intent(in) :: model
        character(len=*), intent(in) :: name

        do output_index = 1, model%output_count()
            if (model%outputs(output_index)%name == name) return
        end do
        output_index = 0
    end function

    ! Empty for a number, and if there is no such output.
    function output_shape(model, index) result(extents)
        class(irjit_model), intent(in) :: model
        integer, intent(in) :: index
        integer(c_int64_t), allocatable :: extents(:)
        integer(c_int64_t), pointer :: sizes(:)
        integer :: rank

        allocate(extents(0))
        if (index < 1 .or. index > model%output_count()) return
        rank = irjit_tensor_rank(model%outputs(index)%value)
        if (rank == 0) return
        call c_f_pointer(irjit_tensor_sizes(model%outputs(index)%value), sizes, [rank])
        extents = sizes(rank:1:-1)
    end function

    subroutine set_f32(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        real(c_float), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, f32, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_f64(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        real(c_double), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, f64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_c64(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        complex(c_float_complex), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, c64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_c128(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        complex(c_double_complex), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, c128, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_i32(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        integer(c_int32_t), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, i32, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_i64(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        integer(c_int64_t), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, i64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_bools(model, name, array, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        logical(c_bool), intent(in), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call set_array(model, name, bool8, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine set_logical(model, name, truth, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        logical, intent(in) :: truth
        integer, intent(out), optional :: status

        call set_bools(model, name, logical(truth, c_bool), status)
    end subroutine

    subroutine set_text(model, name, text, status)
        class(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name, text
        integer, intent(out), optional :: status
        type(c_ptr) :: value
        integer :: input

        input = find_input(model, name, status)
        if (input == 0) return
        if (failed(model, irjit_string_create(model%engine, c_text(text), value), status)) return
        call irjit_value_destroy(model%inputs(input)%value)
        model%inputs(input)%value = value
    end subroutine

    subroutine get_f32(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        real(c_float), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, f32, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_f64(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        real(c_double), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, f64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_c64(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        complex(c_float_complex), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, c64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_c128(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        complex(c_double_complex), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, c128, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_i32(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        integer(c_int32_t), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, i32, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_i64(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        integer(c_int64_t), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, i64, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    subroutine get_bools(model, index, array, status)
        class(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        logical(c_bool), intent(inout), contiguous, target :: array(..)
        integer, intent(out), optional :: status

        call get_array(model, index, bool8, shape(array, c_int64_t), c_loc(array), status)
    end subroutine

    ! A real scalar is a number, unless the input is declared as a tensor.
    subroutine set_array(model, name, dtype, extents, data, status)
        type(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        integer(c_int), intent(in) :: dtype
        integer(c_int64_t), intent(in) :: extents(:)
        type(c_ptr), intent(in) :: data
        integer, intent(out), optional :: status
        type(port_struct), pointer :: port
        type(c_ptr) :: value
        integer :: input, rank

        input = find_input(model, name, status)
        if (input == 0) return
        call c_f_pointer(irjit_function_find(model%function, c_text(name)), port)
        rank = size(extents)
        if (rank == 0 .and. port%kind /= kind_tensor .and. all(dtype /= [c64, c128])) then
            if (failed(model, create_number(model%engine, dtype, data, value), status)) return
        else
            if (failed(model, irjit_tensor_create(model%engine, dtype, rank, extents(rank:1:-1), &
                    value), status)) return
            call copy_bytes(irjit_tensor_data(value), data, &
                    product(extents) * irjit_dtype_size(dtype))
        end if
        call irjit_value_destroy(model%inputs(input)%value)
        model%inputs(input)%value = value
    end subroutine

    subroutine get_array(model, index, dtype, extents, data, status)
        type(irjit_model), intent(inout) :: model
        integer, intent(in) :: index
        integer(c_int), intent(in) :: dtype
        integer(c_int64_t), intent(in) :: extents(:)
        type(c_ptr), intent(in) :: data
        integer, intent(out), optional :: status
        type(c_ptr) :: tensor, converted, error
        logical :: fits

        if (index < 1 .or. index > model%output_count()) then
            call refuse(model, error_invalid, "the latest run has no such output", status)
            return
        end if
        fits = size(extents) == size(model%output_shape(index))
        if (fits) fits = all(extents == model%output_shape(index))
        if (.not. fits) then
            call refuse(model, error_invalid, "the array does not have the output's shape", status)
            return
        end if
        if (failed(model, as_tensor(model%engine, model%outputs(index)%value, tensor), status)) &
                return
        error = irjit_tensor_convert(model%engine, tensor, dtype, converted)
        call irjit_value_destroy(tensor)
        if (failed(model, error, status)) return
        call copy_bytes(data, irjit_tensor_data(converted), &
                product(extents) * irjit_dtype_size(dtype))
        call irjit_value_destroy(converted)
    end subroutine

    ! The functions from here on that give a c_ptr return an irjit_error, as those of irjit.h do.

    type(c_ptr) function create_number(engine, dtype, data, value) result(error)
        type(c_ptr), intent(in) :: engine, data
        integer(c_int), intent(in) :: dtype
        type(c_ptr), intent(out) :: value
        real(c_float), pointer :: single
        real(c_double), pointer :: double
        integer(c_int32_t), pointer :: short
        integer(c_int64_t), pointer :: long
        logical(c_bool), pointer :: truth

        select case (dtype)
        case (f32)
            call c_f_pointer(data, single)
            error = irjit_float_create(engine, real(single, c_double), value)
        case (f64)
            call c_f_pointer(data, double)
            error = irjit_float_create(engine, double, value)
        case (i32)
            call c_f_pointer(data, short)
            error = irjit_int_create(engine, int(short, c_int64_t), value)
        case (i64)
            call c_f_pointer(data, long)
            error = irjit_int_create(engine, long, value)
        case default
            call c_f_pointer(data, truth)
            error = irjit_bool_create(engine, truth, value)
        end select
    end function

    type(c_ptr) function as_tensor(engine, value, tensor) result(error)
        type(c_ptr), intent(in) :: engine, value
        type(c_ptr), intent(out) :: tensor
        real(c_double), pointer :: double
        integer(c_int64_t), pointer :: long

        error = c_null_ptr
        select case (irjit_value_kind(value))
        case (kind_tensor)
            tensor = irjit_value_share(value)
        case (kind_float)
            error = irjit_tensor_create(engine, f64, 0, [0_c_int64_t], tensor)
            if (c_associated(error)) return
            call c_f_pointer(irjit_tensor_data(tensor), double)
            double = irjit_value_float(value)
        case default
            error = irjit_tensor_create(engine, i64, 0, [0_c_int64_t], tensor)
            if (c_associated(error)) return
            call c_f_pointer(irjit_tensor_data(tensor), long)
            long = irjit_value_int(value)
        end select
    end function

    ! Replaces the model's function with one that has an input or an item for each of these.
    type(c_ptr) function create_function(model, inputs) result(error)
        type(irjit_model), intent(inout), target :: model
        type(named_value), intent(in) :: inputs(:)
        type(name_list), target :: shapes
        type(function_options) :: options
        type(c_ptr) :: function
        integer :: i

        call set_names(shapes)
        do i = 1, size(inputs)
            call append(shapes%names, c_text(inputs(i)%name // "=?"), c_null_ptr)
        end do
        options%size = c_sizeof(options)
        options%shapes = strings_of(shapes)
        options%state = strings_of(model%ties)
        options%jacobians = strings_of(model%jacobians)
        options%hessians = strings_of(model%hessians)
        options%vjp = strings_of(model%vjp)
        options%jvp = strings_of(model%jvp)
        if (allocated(model%objective)) options%objective = c_loc(model%objective(1:1))
        if (allocated(model%function_name)) options%name = c_loc(model%function_name(1:1))
        error = irjit_function_create(model%module, options, function)
        if (c_associated(error)) return
        call irjit_function_destroy(model%function)
        model%function = function
    end function

    ! The name's place among the inputs, where it is added if it is new; or 0 after a failure.
    integer function find_input(model, name, status)
        type(irjit_model), intent(inout) :: model
        character(len=*), intent(in) :: name
        integer, intent(out), optional :: status
        type(named_value), allocatable :: inputs(:)
        type(c_ptr) :: port

        find_input = 0
        if (is_closed(model, status)) return
        port = irjit_function_find(model%function, c_text(name))
        find_input = input_of_port(model, port)
        if (find_input /= 0) return
        inputs = model%inputs
        call append(inputs, trim(name), c_null_ptr)
        if (.not. c_associated(port)) then
            if (failed(model, create_function(model, inputs), status)) return
        end if
        call move_alloc(inputs, model%inputs)
        find_input = size(model%inputs)
    end function

    integer function input_of_port(model, port) result(input)
        type(irjit_model), intent(in) :: model
        type(c_ptr), intent(in) :: port

        do input = 1, size(model%inputs)
            if (c_associated(port, irjit_function_find(model%function, &
                    c_text(model%inputs(input)%name)))) return
        end do
        input = 0
    end function

    ! Gives a new handle on a port's value, or NULL if it has none. A container ends before its
    ! first item that has none, and the call then names that item as missing.
    recursive subroutine assemble(model, address, value, error)
        type(irjit_model), intent(in) :: model
        type(c_ptr), intent(in) :: address
        type(c_ptr), intent(out) :: value, error
        type(port_struct), pointer :: port, item
        type(c_ptr), pointer :: ports(:)
        type(c_ptr), allocatable :: items(:)
        type(c_ptr) :: content
        integer :: i

        value = c_null_ptr
        error = c_null_ptr
        i = input_of_port(model, address)
        if (i /= 0) value = model%inputs(i)%value
        if (c_associated(value)) value = irjit_value_share(value)
        call c_f_pointer(address, port)
        if (c_associated(value) .or. port%item_count == 0) return
        call c_f_pointer(port%items, ports, [port%item_count])
        allocate(items(0))
        do i = 1, size(ports)
            call assemble(model, ports(i), content, error)
            if (.not. c_associated(content)) exit
            call c_f_pointer(ports(i), item)
            if (port%kind == kind_dict) items = [items, irjit_value_share(item%key)]
            items = [items, content]
        end do
        if (.not. c_associated(error)) error = irjit_container_create(model%engine, port%kind, &
                items, size(items, kind=c_size_t), value)
        do i = 1, size(items)
            call irjit_value_destroy(items(i))
        end do
    end subroutine

    subroutine list_results(model)
        type(irjit_model), intent(inout) :: model
        type(port_struct), pointer :: port
        type(c_ptr) :: own, value
        integer(c_size_t) :: i
        logical :: has_derivatives

        has_derivatives = allocated(model%objective) .or. any([size(model%jacobians%names), &
                size(model%hessians%names), size(model%vjp%names), size(model%jvp%names)] > 0)
        own = model%result
        if (has_derivatives) own = irjit_value_item(model%result, 0_c_size_t)
        i = 0
        do while (c_associated(irjit_function_output(model%function, i)))
            call c_f_pointer(irjit_function_output(model%function, i), port)
            value = own
            if (c_associated(irjit_function_output(model%function, 1_c_size_t))) &
                    value = irjit_value_item(value, i)
            call list_outputs(model%outputs, fortran_text(port%name), value)
            i = i + 1
        end do
        if (has_derivatives) &
                call list_outputs(model%outputs, "", irjit_value_item(model%result, 1_c_size_t))
    end subroutine

    recursive subroutine list_outputs(outputs, name, value)
        type(named_value), allocatable, intent(inout) :: outputs(:)
        character(len=*), intent(in) :: name
        type(c_ptr), intent(in) :: value
        integer(c_size_t) :: i
        integer(c_int) :: kind

        kind = irjit_value_kind(value)
        if (kind == kind_none .or. kind == kind_string) return
        if (kind < kind_list) call append(outputs, name, value)
        i = 0
        do while (c_associated(irjit_value_item(value, i)))
            if (kind == kind_dict) then
                call list_outputs(outputs, &
                        fortran_text(irjit_value_string(irjit_value_item(value, i))), &
                        irjit_value_item(value, i + 1))
                i = i + 2
            else
                call list_outputs(outputs, name, irjit_value_item(value, i))
                i = i + 1
            end if
        end do
    end subroutine

    subroutine append(list, name, value)
        type(named_value), allocatable, intent(inout) :: list(:)
        character(len=*), intent(in) :: name
        type(c_ptr), intent(in) :: value
        type(named_value), allocatable :: longer(:)

        allocate(longer(size(list) + 1))
        longer(:size(list)) = list
        longer(size(longer))%name = name
        longer(size(longer))%value = value
        call move_alloc(longer, list)
    end subroutine

    subroutine set_names(list, names)
        type(name_list), intent(out) :: list
        character(len=*), intent(in), optional :: names(:)
        integer :: i

        allocate(list%names(0))
        if (.not. present(names)) return
        do i = 1, size(names)
            call append(list%names, c_text(names(i)), c_null_ptr)
        end do
    end subroutine

    ! They point into the list.
    type(c_strings) function strings_of(list) result(strings)
        type(name_list), intent(inout), target :: list
        integer :: i

        list%addresses = [(c_loc(list%names(i)%name(1:1)), i = 1, size(list%names)), c_null_ptr]
        strings = c_strings(c_loc(list%addresses), size(list%names))
    end function

    subroutine copy_bytes(to, from, count)
        type(c_ptr), intent(in) :: to, from
        integer(c_int64_t), intent(in) :: count
        interface
            type(c_ptr) function memcpy(to, from, count) bind(c)
                import
                type(c_ptr), value :: to, from
                integer(c_size_t), value :: count
            end function
        end interface
        type(c_ptr) :: copy

        if (count > 0) copy = memcpy(to, from, count)
    end subroutine

    function c_text(text)
        character(len=*), intent(in) :: text
        character(len=len_trim(text) + 1) :: c_text

        c_text = trim(text) // c_null_char
    end function

    function counted_text(address, length) result(text)
        type(c_ptr), intent(in) :: address
        integer(c_size_t), intent(in) :: length
        character(len=length) :: text
        character(kind=c_char), pointer :: characters(:)

        call c_f_pointer(address, characters, [length])
        text = transfer(characters, text)
    end function

    ! Empty for NULL.
    function fortran_text(address) result(text)
        type(c_ptr), intent(in) :: address
        character(len=:), allocatable :: text
        interface
            integer(c_size_t) function strlen(text) bind(c)
                import
                type(c_ptr), value :: text
            end function
        end interface
        integer(c_size_t) :: length

        length = 0
        if (c_associated(address)) length = strlen(address)
        text = ""
        if (length > 0) text = counted_text(address, length)
    end function

    logical function is_closed(model, status)
        type(irjit_model), intent(inout) :: model
        integer, intent(out), optional :: status

        if (present(status)) status = 0
        is_closed = .not. c_associated(model%function)
        if (is_closed) call refuse(model, error_invalid, "no model is loaded", status)
    end function

    ! Takes over the error, which is NULL for success.
    logical function failed(model, error, status)
        type(irjit_model), intent(inout) :: model
        type(c_ptr), intent(in) :: error
        integer, intent(out), optional :: status

        if (present(status)) status = 0
        failed = c_associated(error)
        if (.not. failed) return
        call refuse(model, irjit_error_get_kind(error), &
                fortran_text(irjit_error_message(error)), status)
        call irjit_error_destroy(error)
    end function

    subroutine refuse(model, kind, message, status)
        type(irjit_model), intent(inout) :: model
        integer(c_int), intent(in) :: kind
        character(len=*), intent(in) :: message
        integer, intent(out), optional :: status

        model%message = message
        if (present(status)) then
            status = kind
        else
            write (error_unit, "(a)") message
            error stop 1
        end if
    end subroutine
end module
