! Calls the modules of features.py and of a script with awkward names.
program host
    use, intrinsic :: iso_c_binding
    use append
    use count_up
    use cubes
    use model_size
    use noise
    use positives
    use ramp
    implicit none

    real(c_float) :: cache(2, 3) = 1, total(2), steps(3), first(4), second(4), wide(6, 2), sums(2)
    real(c_float), allocatable :: kept(:)
    real(c_double) :: energy, by_x(2), by_w(2)
    integer(c_int64_t) :: next
    integer(c_int64_t), allocatable :: counted(:)
    type(count_up_workspace) :: workspace
    type(cubes_weights) :: weights
    integer :: status, i

    call append_run(cache, [3., 4.], 1_c_int64_t, .true._c_bool, total, next)
    call expect(all(nint(cache(:, 2)) == [6, 8]) .and. all(nint(total) == [7, 9]) .and. next == 2)
    call append_run(cache, [3., 4.], 3_c_int64_t, .true._c_bool, total, next, status)
    call expect(index(append_error(status), "the cache is full") > 0)
    call append_run(cache, [3.], 1_c_int64_t, .true._c_bool, total, next, status)
    call expect(status == append_bad_shape)

    call ramp_run(3_c_int64_t, 2d0, steps)
    call expect(all(nint(steps) == [10, 12, 14]))
    call ramp_run(4_c_int64_t, 2d0, steps, status)
    call expect(status == ramp_bad_shape)

    call positives_run([1., -2., 3.], kept)
    call expect(size(kept) == 2 .and. nint(sum(kept)) == 4)
    do i = 0, 200, 100
        call count_up_run(int(i, c_int64_t), counted, workspace=workspace)
        call expect(size(counted) == i .and. sum(counted) == i * (i - 1))
    end do

    call cubes_load_weights("missing", weights, status)
    call expect(status /= 0)
    call cubes_load_weights("cubes.weights", weights)
    call cubes_run([1d0, 2d0], [3d0, 4d0], energy, by_w, by_x, weights)
    call expect(nint(energy) == 35 .and. all(nint(by_x) == [9, 48]))
    call cubes_run([1d0, 2d0], [3d0], energy, by_w, by_x, weights, status)
    call expect(status == cubes_bad_shape)

    call noise_run([0., 0., 0., 0.], first, 7_c_int64_t)
    call noise_run([1., 1., 1., 1.], second, 7_c_int64_t)
    call expect(all(abs(second - first - 1) < 1e-6))

    wide = reshape([(real(i), i = 1, 12)], shape(wide))
    call model_size_run(size_=wide(::2, :), sum=1., x=2., x2=3., status_=4., c_float_=5., &
            model_size_=6., model_size_error=7., if_=sums, &
            a_name_that_is_longer_than_the_sixty_three_chara=total(1), &
            a_name_that_is_longer_than_the_sixty_three_chara2=total(2))
    call expect(all(nint(sums) == [9, 27]) .and. all(nint(total) == [6, 22]))

contains

    subroutine expect(condition)
        logical, intent(in) :: condition

        if (.not. condition) error stop "a result is wrong"
    end subroutine
end program
