-- Loops until it is compiled, if the compiler is on, and goes on for ever.
-- usage: luajit [-joff] lua_hot.lua sleep|stitched|spin [coroutine]
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned);")
local C = ffi.C

local function nap(microseconds)
    C.usleep(microseconds) -- mark: sleep-inner
end

local function run(command)
    if command then
        os.execute(command) -- mark: stitched-inner
    end
    nap(0)
end

local function churn(sum)
    local next = sum > 1e6 and 0 or sum * 1.5 + 1 return next -- mark: spin-inner
end

local loops = {}

function loops.sleep()
    for turn = 1, math.huge do
        nap(turn > 1000 and 5000 or 0) -- mark: sleep-outer
    end
end

function loops.stitched()
    for turn = 1, math.huge do
        run(turn % 2 == 0 and "sleep 0.001") -- mark: stitched-outer
    end
end

function loops.spin()
    local sum = 0
    for _ = 1, math.huge do sum = churn(sum) end -- mark: spin-outer
end

local function serve()
    loops[arg[1]]() -- mark: serve
end

jit.opt.start("hotloop=5", "hotexit=2")
print("ready")
io.stdout:flush()
local enter = arg[2] and coroutine.wrap(serve) or serve
enter() -- mark: main
