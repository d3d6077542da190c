/* Sleeps in a template's method, through the standard library and a lambda. */
#include <chrono>
#include <thread>

namespace shop
{
template <typename Item> struct Queue {
	__attribute__((noinline)) void wait(Item milliseconds)
	{
		std::chrono::milliseconds time(milliseconds);

		std::this_thread::sleep_for(time); /* mark: wait */
	}
};
} // namespace shop

int main(int argc, char **)
{
	std::thread([argc] { shop::Queue<int>().wait(100 * argc); }).join();
}
