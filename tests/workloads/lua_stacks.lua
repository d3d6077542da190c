-- Waits in many kinds of place, and prints what debug.getinfo sees at each as JSON.
-- usage: luajit lua_stacks.lua ending|open
-- In `open` mode each line of input starts a scene, which stays waiting in a process of its own.
local ffi = require("ffi")
ffi.cdef([[
    int usleep(unsigned);
    int fork(void);
    int pause(void);
    void qsort(void *, size_t, size_t, int (*)(void *, void *));
]])
local C = ffi.C
local open = arg[1] == "open"
local truth = require("lua_truth")
local note, resumers = truth.note, truth.resumers
if open then truth.microseconds = 600e6 end
local SLEEP = "exec sleep " .. truth.microseconds / 1e6

function global_function()
    C.usleep(note("global"))
end

local shop = {}

function shop.field()
    os.execute(note("os.execute", SLEEP))
end

function shop:method()
    local pipe = io.popen(SLEEP)
    pipe:read(note("pipe:read", "*a"))
    pipe:close()
end

local function variadic(...)
    C.usleep(note("variadic"))
    return ...
end

local function recurse(depth, bottom)
    if depth > 0 then recurse(depth - 1, bottom) else bottom() end
end

local function callbacks(depth)
    if depth == 0 then
        C.usleep(note("callbacks"))
    else
        string.gsub("x", "x", function() callbacks(depth - 1) end)
    end
end

local function inner_coroutine()
    coroutine.yield()
    C.usleep(note("coroutine"))
end

local function compare()
    C.usleep(note("ffi callback"))
    return 0
end

local scenes = {
    function() global_function() end,
    function() shop.field() end,
    function() shop:method() end,
    function() variadic(1, 2, 3) end,
    function() callbacks(3) end,
    function() recurse(200, function() C.usleep(note("deep")) end) end,
    function() recurse(700, function() C.usleep(note("too deep")) end) end,
    function()
        for _ in io.popen(note("lines", SLEEP)):lines() do end
    end,
    function()
        pcall(function() C.usleep(note("pcall")) end)
    end,
    function()
        xpcall(function() return nil + 1 end, function() C.usleep(note("error handler")) end)
    end,
    function()
        local _ = setmetatable({}, { __index = function() C.usleep(note("metamethod")) end }).key
    end,
    function()
        getmetatable(newproxy(true)).__gc = function() C.usleep(note("finaliser")) end
        collectgarbage() -- mark: collect
    end,
    function()
        C.qsort(ffi.new("int[2]"), 2, 4, compare)
    end,
    function()
        local function load_slowly() C.usleep(note("parser")) end
        load(load_slowly)
    end,
    function()
        -- More lines and instructions than a byte can count.
        local long = ("x = 1\n"):rep(300) .. "local C, note = ...; C.usleep(note('long'))"
        loadstring(long, "=long")(C, note)
    end,
    function()
        local outer = coroutine.wrap(function()
            local inner = coroutine.create(inner_coroutine)
            resumers[1] = coroutine.running()
            coroutine.resume(inner)
            coroutine.resume(inner)
            resumers[1] = nil
        end)
        outer() -- mark: resume
    end,
}

if not open then C.usleep(200e3) end -- for offcpu to find LuaJIT, also on a busy machine
print("ready " .. #scenes)
for _, scene in ipairs(scenes) do
    if not open or io.read() and C.fork() == 0 then
        scene() -- mark: scene
    end
end
if open then C.pause() end
