// Programs that do little but make virtual calls. The argument chooses one.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

static uint32_t draw(uint32_t limit) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return (state >> 8) % limit;
}

struct Expression {
    virtual ~Expression() = default;
    virtual uint64_t evaluate(const uint64_t *variables) const = 0;
};

struct Constant : Expression {
    uint64_t value = draw(1000);
    uint64_t evaluate(const uint64_t *) const override { return value; }
};

struct Variable : Expression {
    unsigned index = draw(4);
    uint64_t evaluate(const uint64_t *variables) const override { return variables[index]; }
};

static std::unique_ptr<Expression> grow(int depth);

template <class Operation> struct Binary : Expression {
    std::unique_ptr<Expression> left, right;
    explicit Binary(int depth) : left(grow(depth - 1)), right(grow(depth - 1)) {}
    uint64_t evaluate(const uint64_t *variables) const override {
        return Operation()(left->evaluate(variables), right->evaluate(variables));
    }
};

static std::unique_ptr<Expression> grow(int depth) {
    switch (depth == 0 ? draw(2) : 2 + draw(4)) {
    case 0: return std::make_unique<Constant>();
    case 1: return std::make_unique<Variable>();
    case 2: return std::make_unique<Binary<std::plus<>>>(depth);
    case 3: return std::make_unique<Binary<std::minus<>>>(depth);
    case 4: return std::make_unique<Binary<std::multiplies<>>>(depth);
    default: return std::make_unique<Binary<std::bit_xor<>>>(depth);
    }
}

// Walks a tree with one call, and one operation, for each node.
static uint64_t interpret() {
    auto tree = grow(9);
    uint64_t variables[4] = {1, 2, 3, 4};
    for (unsigned round = 0; round < 50000; round++)
        variables[round % 4] += tree->evaluate(variables) + round;
    return variables[0];
}

struct Body {
    double position = draw(100), speed = draw(10);
    virtual ~Body() = default;
    virtual void advance(double time) = 0;
    virtual double energy() const { return speed * speed; }
};

template <int Drag> struct Particle : Body {
    void advance(double time) override {
        speed += (9.8 - Drag * speed) * time;
        position += speed * time;
    }
};

// Updates a list of objects, of the first `classes` of four classes in no order.
static uint64_t simulate(unsigned classes) {
    std::vector<std::unique_ptr<Body>> bodies;
    while (bodies.size() < 1000) {
        switch (draw(classes)) {
        case 0: bodies.push_back(std::make_unique<Particle<1>>()); break;
        case 1: bodies.push_back(std::make_unique<Particle<2>>()); break;
        case 2: bodies.push_back(std::make_unique<Particle<3>>()); break;
        default: bodies.push_back(std::make_unique<Particle<4>>());
        }
    }
    double energy = 0;
    for (unsigned step = 0; step < 30000; step++) {
        for (auto &body : bodies) {
            body->advance(0.01);
            energy += body->energy();
        }
    }
    return energy;
}

int main(int count, char **arguments) {
    std::string program = count > 1 ? arguments[1] : "";
    if (program != "interpreter" && program != "four-classes" && program != "one-class")
        return 2;
    uint64_t result =
        program == "interpreter" ? interpret() : simulate(program == "one-class" ? 1 : 4);
    printf("%llu\n", (unsigned long long)result);
}
