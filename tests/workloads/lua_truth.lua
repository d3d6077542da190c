-- Prints stacks as debug.getinfo sees them, in JSON.
local truth = { microseconds = 30e3, resumers = {} }
io.stdout:setvbuf("line")

local function add_frames(frames, thread, level)
    while true do
        local info = thread and debug.getinfo(thread, level, "nSl") or
            not thread and debug.getinfo(level, "nSl")
        if not info then return end
        if info.what ~= "C" then
            local file = info.source:sub(2)
            local name = info.what == "main" and (file:match("^[%w_]+_by_lua") or "(main chunk)") or
                info.name or ("<%s:%d>"):format(file:match("[^/]*$"), info.linedefined)
            frames[#frames + 1] = ('["%s", "%s", %d]'):format(name, file, info.currentline)
        end
        level = level + 1
    end
end

-- Prints its caller's stack, then those of `resumers`. Returns `value`, or how long to wait.
function truth.note(scene, value)
    local frames = {}
    add_frames(frames, nil, 3)
    for _, thread in ipairs(truth.resumers) do add_frames(frames, thread, 0) end
    io.write(('stack ["%s", [%s]]\n'):format(scene, table.concat(frames, ", ")))
    return value or truth.microseconds
end

return truth
