/* QuickJS: a bytecode interpreter with reference counts, hidden classes and many small blocks. */
#include "driver.h"
#include "quickjs.h"

static const char script[] =
    "'use strict';\n"
    "const results = [];\n"
    "let state = 1;\n"
    "const draw = limit => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) % limit;\n"
    "const syllables = ['an', 'ber', 'co', 'dil', 'en', 'fa', 'gor', 'hu', 'ix', 'jo', 'kel'];\n"
    "const word = () => Array.from({length: 2 + draw(3)}, () => syllables[draw(11)]).join('');\n"

    "class Body {\n"
    "  constructor(x, y) { this.x = x; this.y = y; this.dx = 0.5; this.dy = -0.25; }\n"
    "  get speed() { return Math.sqrt(this.dx * this.dx + this.dy * this.dy); }\n"
    "  step() { this.x += this.dx; this.y += this.dy; }\n"
    "}\n"
    "class Ball extends Body {\n"
    "  step() { super.step(); if (this.y < 0 || this.y > 99) this.dy = -this.dy; }\n"
    "}\n"
    "const bodies = [];\n"
    "for (let i = 0; i < 500; i++) bodies.push(new (i % 3 ? Ball : Body)(draw(100), draw(100)));\n"
    "let distance = 0;\n"
    "for (let tick = 0; tick < 300; tick++)\n"
    "  for (const body of bodies) { body.step(); distance += body.speed + body.y; }\n"
    "results.push(Math.round(distance));\n"

    "const orders = [];\n"
    "for (let id = 0; id < 8000; id++)\n"
    "  orders.push({id, customer: word(), price: draw(9973), tags: [word(), `t${draw(51)}`]});\n"
    "const totals = {}, byTag = new Map();\n"
    "for (let round = 0; round < 6; round++)\n"
    "  for (const {customer, price, tags} of orders) {\n"
    "    totals[customer] = (totals[customer] ?? 0) + price;\n"
    "    for (const tag of tags) byTag.set(tag, (byTag.get(tag) || 0) + 1);\n"
    "  }\n"
    "results.push(Object.keys(totals).length, byTag.size);\n"

    "orders.sort((a, b) => a.price - b.price || a.id - b.id);\n"
    "const names = orders.map(order => order.customer).sort();\n"
    "results.push(orders[100].id, names[4000]);\n"

    "const compose = (...steps) => value => steps.reduce((sofar, step) => step(sofar), value);\n"
    "const adder = amount => value => value + amount;\n"
    "let folded = 0;\n"
    "for (let i = 0; i < 20000; i++) folded = compose(adder(i), x => x % 1009, adder(3))(folded);\n"
    "const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);\n"
    "results.push(folded, fib(26));\n"

    "const composite = new Array(200000).fill(false), primes = [];\n"
    "for (let n = 2; n < composite.length; n++) {\n"
    "  if (composite[n]) continue;\n"
    "  primes.push(n);\n"
    "  for (let multiple = 2 * n; multiple < composite.length; multiple += n)\n"
    "    composite[multiple] = true;\n"
    "}\n"
    "results.push(primes.filter(p => p % 4 == 1).length);\n"

    "let log = '';\n"
    "for (const order of orders) log += `${order.customer}@shop.example paid ${order.price}\\n`;\n"
    "let paid = 0, hash = 0;\n"
    "for (const [, , price] of log.matchAll(/^(\\w+)@[a-z.]+ paid (\\d+)$/gm)) paid += +price;\n"
    "const titled = log.replace(/\\b[a-z]/g, letter => letter.toUpperCase());\n"
    "for (const line of titled.split('\\n'))\n"
    "  for (let at = 0; at < line.length; at++) hash = (hash * 31 + line.charCodeAt(at)) | 0;\n"
    "results.push(paid, hash);\n"

    "let copy = orders;\n"
    "for (let round = 0; round < 2; round++) copy = JSON.parse(JSON.stringify(copy));\n"
    "results.push(copy[7777].tags[0]);\n"
    "results.join(' ');\n";

int main(void) {
    JSRuntime *runtime = JS_NewRuntime();
    REQUIRE(runtime != NULL);
    /* Unoptimized, checked frames of the interpreter are large enough to pass the default limit. */
    JS_SetMaxStackSize(runtime, 0);
    JSContext *context = JS_NewContext(runtime);
    REQUIRE(context != NULL);

    JSValue result = JS_Eval(context, script, sizeof script - 1, "script", JS_EVAL_TYPE_GLOBAL);
    int failed = JS_IsException(result);
    if (failed)
        result = JS_GetException(context);
    const char *text = JS_ToCString(context, result);
    REQUIRE(text != NULL);
    fprintf(failed ? stderr : stdout, "%s\n", text);

    JS_FreeCString(context, text);
    JS_FreeValue(context, result);
    JS_FreeContext(context);
    JS_FreeRuntime(runtime);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
