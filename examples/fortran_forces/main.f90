! Lets a cluster slide down the forces of a compiled potential. Four points end as a tetrahedron,
! with each of the six pairs at the bottom of its well. Fortran's (3, n) is the model's [n, 3].
program relax
    use, intrinsic :: iso_c_binding
    implicit none

    ! As declared in potential.h.
    interface
        integer(c_size_t) function potential_workspace_size(points) bind(c)
            import
            integer(c_int64_t), value :: points
        end function
        integer(c_int) function potential_run(points, positions, energy, forces, workspace) bind(c)
            import
            integer(c_int64_t), value :: points
            real(c_double), intent(in) :: positions(3, *)
            real(c_double), intent(out) :: energy, forces(3, *)
            type(c_ptr), value :: workspace
        end function
        type(c_ptr) function aligned_alloc(alignment, bytes) bind(c)
            import
            integer(c_size_t), value :: alignment, bytes
        end function
        subroutine free(memory) bind(c)
            import
            type(c_ptr), value :: memory
        end subroutine
    end interface

    integer(c_int64_t), parameter :: points = 4
    real(c_double) :: positions(3, points), forces(3, points), energy
    type(c_ptr) :: workspace
    integer :: step

    positions = 1.1d0 * reshape([0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1], shape(positions))
    workspace = aligned_alloc(64_c_size_t, potential_workspace_size(points))
    do step = 1, 1000
        if (potential_run(points, positions, energy, forces, workspace) /= 0) error stop
        positions = positions + 0.002d0 * forces
    end do
    call free(workspace)
    print '(a, f9.6)', 'energy ', energy
    print '(a, f8.6)', 'spacing ', norm2(positions(:, 1) - positions(:, 2))
end program
