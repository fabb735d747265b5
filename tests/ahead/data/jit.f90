! Calls nested.py through the JIT's Fortran module.
program host
    use, intrinsic :: iso_fortran_env, only: real64
    use irjit
    implicit none

    type(irjit_model) :: model
    character(len=4096) :: folder
    real(real64) :: positions(3, 3), inertia
    real :: lengths(4) = 0
    integer :: status

    call get_environment_variable("DATA", folder)
    call model%load("missing.onnx", status=status)
    call expect(status /= 0 .and. index(model%message, "missing.onnx") > 0)

    call model%load(trim(folder) // "/nested.py", function="inertia", threads=1)
    positions = reshape([1, 2, 3, 9, 9, 9, 0, 1, 0], shape(positions))
    call model%set("data.positions", positions(:, ::2))
    call model%set("data.atom.masses", [2d0, 5d0])
    call model%set("pair.0.0", 10d0)
    call model%set("pair.0.1", 3d0)
    call model%run(status)
    call expect(status /= 0 .and. index(model%message, "'pair.1' is missing") > 0)
    call model%set("other", 1, status)
    call expect(status /= 0 .and. index(model%message, "no input 'other'") > 0)
    call model%set("pair.1", 0.5)
    call model%run()
    call model%get(model%output_index("inertia"), inertia)
    call expect(nint(inertia) == 20 .and. model%metadata("cutoff") == "")
    call model%get(1, lengths, status)
    call expect(status /= 0)

    call model%load(trim(folder) // "/nested.py", function="extent", threads=1)
    call model%set("boxes.7.low", [1., 2.])
    call model%set("boxes.7.high", [4., 8.])
    call model%set("options.scales.0", .true.)
    call model%set("options.scales.1", 3)
    call model%run()
    call model%get(1, lengths(::2))
    call expect(all(model%output_shape(1) == [2]) .and. all(nint(lengths) == [9, 0, 18, 0]))

    call model%load(trim(folder) // "/features.py", function="accumulate", state=["total=added"])
    call model%set("x", 2d0)
    call model%set("total", 10d0)
    call model%run()
    call model%run()
    call model%get(1, inertia)
    call expect(nint(inertia) == 24)
    call model%reset()
    call model%run()
    call model%get(1, inertia)
    call expect(nint(inertia) == 0)

    call model%load(trim(folder) // "/features.py", function="powers", vjp=["x"], objective="cubes")
    call model%set("x", [1., 2., 3., 4.])
    call model%run()
    call model%get(model%output_index("vjp_x"), lengths)
    call expect(all(nint(lengths) == [3, 12, 27, 48]))
    call model%close()

contains

    subroutine expect(condition)
        logical, intent(in) :: condition

        if (.not. condition) error stop "a result is wrong"
    end subroutine
end program
