program scenes
  implicit none
  integer :: i, total, entries
  total = 0
  entries = 0
  !$omp parallel num_threads(4)
  !$omp do schedule(dynamic) reduction(+:total)
  do i = 1, 100
    total = total + i
  end do
  !$omp critical (ledger)
  entries = entries + 1
  !$omp end critical (ledger)
  !$omp end parallel
  print '(i0, 1x, i0)', total, entries
end program scenes
