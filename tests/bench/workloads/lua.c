/* Lua: an interpreter loop and a garbage collector, with many small blocks. */
#include "driver.h"
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

static const char script[] =
    "local function tree(depth)\n"
    "  if depth == 0 then return {} end\n"
    "  return {tree(depth - 1), tree(depth - 1)}\n"
    "end\n"
    "local function count(node)\n"
    "  return node[1] and 1 + count(node[1]) + count(node[2]) or 1\n"
    "end\n"
    "local nodes = 0\n"
    "for _ = 1, 40 do nodes = nodes + count(tree(13)) end\n"
    "print('nodes', nodes)\n"

    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "print('fib', fib(32))\n"

    "local numbers, random = {}, 1\n"
    "for i = 1, 200000 do\n"
    "  random = (random * 1103515245 + 12345) % 2147483648\n"
    "  numbers[i] = random\n"
    "end\n"
    "table.sort(numbers)\n"
    "print('sorted', numbers[1], numbers[1000], numbers[#numbers])\n"

    "local tally = {}\n"
    "for i = 1, #numbers do\n"
    "  local word = 'w' .. numbers[i] % 5000\n"
    "  tally[word] = (tally[word] or 0) + 1\n"
    "end\n"
    "local squares = 0\n"
    "for _, times in pairs(tally) do squares = squares + times * times end\n"
    "print('tally', squares)\n"

    "local sum = 0.0\n"
    "for _ = 1, 40 do\n"
    "  for i = 1, #numbers do sum = sum + numbers[i] % 7 * 0.5 end\n"
    "end\n"
    "print('sum', sum)\n"

    "local text, words = string.rep('alpha beta gamma 123 ', 40000):gsub('%a+', string.upper)\n"
    "print('gsub', words, #text, text:sub(-21))\n";

int main(void) {
    lua_State *lua = luaL_newstate();
    REQUIRE(lua != NULL);
    luaL_openlibs(lua);
    int failed = luaL_dostring(lua, script);
    if (failed)
        fprintf(stderr, "lua: %s\n", lua_tostring(lua, -1));
    lua_close(lua);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
