-- SPDX-License-Identifier: MIT
-- Lua leaves its C functions by longjmp on every error and every yield.

local function fail_at(depth)
	if depth == 0 then error({ code = 7 }) end
	return (string.gsub("x", ".", function() fail_at(depth - 1) end))
end

local function squares(count)
	return coroutine.wrap(function()
		for i = 1, count do
			-- A yield across pcall, and an error after it.
			assert(not pcall(function()
				coroutine.yield(i * i)
				error("after the yield")
			end))
		end
	end)
end

for round = 1, 200 do
	assert(select(2, pcall(fail_at, round % 20)).code == 7)
	assert(not load("return 1 +* " .. round))
	assert(not pcall(table.sort, { 3, 2, 1, "x" }))
	assert(select(2, xpcall(string.rep, debug.traceback)):find("traceback"))

	local sum = 0
	for square in squares(20) do sum = sum + square end
	assert(sum == 2870)

	local closed = false
	local thread = coroutine.create(function()
		local guard <close> = setmetatable({}, { __close = function() closed = true end })
		coroutine.yield()
	end)
	assert(coroutine.resume(thread) and coroutine.close(thread) and closed)
end

local function overflow() return (string.gsub("x", ".", overflow)) end
assert(select(2, pcall(overflow)):find("overflow"))
collectgarbage()
print("all is well")
