/* What a sequential build links in place of MPI. */
int MPI_Init(int *argc, char ***argv);
int MPI_Barrier(int communicator);
int use_stub(void);

int MPI_Init(int *argc, char ***argv)
{
	(void)argv;
	return *argc = 0;
}

int MPI_Barrier(int communicator)
{
	return communicator + 1;
}

int use_stub(void)
{
	return MPI_Init(&(int){1}, 0) + MPI_Barrier(41);
}
