struct Text {
    ~Text();
};

struct Box {
    int size() const;
    int size(int scale) const { return scale * 2; }
    int area() const;
};

int Box::size() const {
    Text text;
    return size(); // expect: Recursion.Unconditional
}

int Box::area() const { return size(2); }

void until_throw(int n) {
    if (n == 0) throw n;
    until_throw(n - 1); // expect: Recursion.Detected
}

void may_throw(int);

int until_caught(int n) {
    try {
        may_throw(n);
        return until_caught(n + 1); // expect: Recursion.Detected
    } catch (...) {
        return n;
    }
}

extern "C" int even(int);
extern "C" int odd(int n) { return n != 0 && even(n - 1); }
