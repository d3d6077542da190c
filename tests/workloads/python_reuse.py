"""Makes, runs and frees functions that differ only in name, file and line, at reused addresses."""
import gc
import time

time.sleep(0.2)  # for offcpu to find the runtime, also on a busy machine
addresses = []
for number in range(10, 40):
    scope = {"time": time}
    exec(compile(f"def f{number}():" + "\n" * number + " time.sleep(0.002)",
                 f"/srv/made{number}.py", "exec"), scope)
    addresses.append(id(scope[f"f{number}"].__code__))
    scope[f"f{number}"]()
    del scope
    gc.collect()
print(len(addresses) - len(set(addresses)))
