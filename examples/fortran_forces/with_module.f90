! Lets a cluster slide down the forces of a compiled potential. Four points end as a tetrahedron,
! with each of the six pairs at the bottom of its well. Fortran's (3, n) is the model's [n, 3].
program relax
    use, intrinsic :: iso_fortran_env, only: real64
    use potential, only: potential_run, potential_workspace
    implicit none

    real(real64) :: positions(3, 4), forces(3, 4), energy
    type(potential_workspace) :: workspace
    integer :: step

    positions = 1.1d0 * reshape([0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1], shape(positions))
    do step = 1, 1000
        call potential_run(positions, energy, forces, workspace=workspace)
        positions = positions + 0.002d0 * forces
    end do
    print '(a, f9.6)', 'energy ', energy
    print '(a, f8.6)', 'spacing ', norm2(positions(:, 1) - positions(:, 2))
end program
