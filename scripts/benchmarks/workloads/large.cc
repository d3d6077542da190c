// One unit with much debug information. Linked many times over, it makes a large program.
#include <chrono>
#include <cstdio>
#include <functional>
#include <future>
#include <map>
#include <regex>
#include <thread>
#include <vector>

std::vector<std::function<void()>> &jobs();

#ifdef MAIN
std::vector<std::function<void()>> &jobs()
{
	static std::vector<std::function<void()>> all;

	return all;
}

int main()
{
	std::puts("ready");
	std::fflush(stdout);
	for (;;)
		for (const auto &job : jobs())
			job();
}
#else
static void job()
{
	static const std::regex word("[a-z]+");
	std::map<std::string, std::shared_future<bool>> answers;

	answers["word"] = std::async(std::launch::deferred, [] {
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
		return std::regex_match("word", word);
	});
	answers["word"].wait();
}

static const bool registered = (jobs().emplace_back(job), true);
#endif
