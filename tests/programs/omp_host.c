/* A program without OpenMP. `omp_host MODE LIBRARY...` loads each library in turn and
 * plays its scene; with no library, it calls whatever OpenMP it finds by probing. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void greet(void *text)
{
	void (*barrier)(void) = dlsym(RTLD_DEFAULT, "GOMP_barrier");
	if (barrier)
		barrier();
	puts(text);
}

static void probe(void)
{
	void (*parallel)(void (*)(void *), void *, unsigned, unsigned) =
		dlsym(RTLD_DEFAULT, "GOMP_parallel");
	char text[] = "once";
	if (parallel)
		parallel(greet, text, 0, 0);
	else
		greet(text);
}

int main(int count, char **arguments)
{
	if (count < 3)
		probe();
	for (int i = 2; i < count; i++) {
		int mode = strstr(arguments[1], "lazy") ? RTLD_LAZY : RTLD_NOW;
		void *library = dlopen(arguments[i],
				       mode | (strstr(arguments[1], "global") ? RTLD_GLOBAL : 0));
		if (!library)
			return fprintf(stderr, "%s\n", dlerror());
		long (*play)(const char *) = dlsym(library, "play");
		printf("%ld\n", play("constructs"));
	}
	return 0;
}
