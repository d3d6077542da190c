-- Naps for ever, two calls deep. The compiler would merge them.
jit.off()
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned int microseconds);")

local function lua_nap()
    ffi.C.usleep(30000) -- mark: nap
end

local function lua_loop()
    while true do
        lua_nap()
    end
end

print("ready")
io.stdout:flush()
lua_loop()
