! Sleeps in a module's procedure, in an internal one and in an external one.
module kitchen
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function usleep(us) bind(c)
      import :: c_int
      integer(c_int), value :: us
    end function
  end interface
contains
  subroutine bake(total)
    integer, intent(inout) :: total
    total = total + usleep(1500)
  end subroutine
end module

subroutine serve(total)
  use kitchen
  integer, intent(inout) :: total
  call bake(total)
  total = total + usleep(1501)
end subroutine

program dinner
  use kitchen
  integer :: total = 0
  call bake(total)
  call serve(total)
  call clear_up()
  if (total < 0) stop 1
contains
  subroutine clear_up()
    total = total + usleep(1502)
  end subroutine
end program
