// needs: mpich
#include "tests/programs/mpi_scenes.h"
