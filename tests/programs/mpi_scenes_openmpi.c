// needs: ompi-c
#include "tests/programs/mpi_scenes.h"
