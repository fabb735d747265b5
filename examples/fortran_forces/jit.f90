! Loads a potential when it runs, and prints the force between two points that are 1 apart.
! usage: fortran_jit potential.py
program pair
    use, intrinsic :: iso_fortran_env, only: real64
    use irjit, only: irjit_model
    implicit none

    type(irjit_model) :: model
    character(len=4096) :: path
    real(real64) :: forces(3, 2)

    call get_command_argument(1, path)
    call model%load(path)
    call model%set("positions", reshape([0d0, 0d0, 0d0, 1d0, 0d0, 0d0], [3, 2]))
    call model%run()
    call model%get(2, forces)
    call model%close()
    print '(a, f9.6)', 'force ', forces(1, 2)
end program
