/* A program that has Go's sections, with a table in a format that no Go has yet. */
#include <stdio.h>
#include <unistd.h>

__attribute__((section(".gopclntab"),
	       used)) static const unsigned char table[72] = { 0xf2, 0xff, 0xff, 0xff, 0, 0, 1, 8 };

int main(void)
{
	puts("ready");
	fflush(stdout);
	for (;;)
		usleep(10000);
}
