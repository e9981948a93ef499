/* pingpong ROUNDS: two ranks pass one byte to and fro. Prints the latency of one way. */
// needs: mpich
#include "tests/bench/programs/stopwatch.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WARM_UP_ROUNDS = 1000 };

static void play(int rank, long rounds)
{
	char ball = 0;
	MPI_Status status;
	for (long turn = 0; turn < 2 * rounds; turn++) {
		if (turn % 2 == rank)
			MPI_Send(&ball, 1, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(&ball, 1, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &status);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	long rounds = strtol(argv[1], NULL, 10);
	int rank, ranks;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	CHECK(ranks == 2);

	play(rank, WARM_UP_ROUNDS);
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);
	play(rank, rounds);
	double elapsed_ns = (double)(now_ns(CLOCK_MONOTONIC) - start_ns);
	if (rank == 0)
		printf("{\"step_wall\": %f}\n", elapsed_ns / (2.0 * (double)rounds));
	MPI_Finalize();
	return 0;
}
