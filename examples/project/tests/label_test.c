#include "label.h"

int main(void) {
    return labels_match("bolt", "Bolt") && !labels_match("bolt", "nut") ? 0 : 1;
}
