#include "ir/fourier.h"

#include <math.h>
#include <string.h>

Fourier fourier_of(const Node *node) {
    return (Fourier){.axis = (int)node_int(node, ATTR_axis),
                     .size = node_size(node, ATTR_size),
                     .count = node_size(node, ATTR_count),
                     .is_inverse = node_int(node, ATTR_inverse),
                     .gives_real = node_int(node, ATTR_real),
                     .doubles = node_int(node, ATTR_doubles),
                     .scaling = (int)node_int(node, ATTR_scaling)};
}

void fourier_attributes(Fourier fourier, Attribute attributes[FOURIER_ATTRIBUTES]) {
    Attribute all[FOURIER_ATTRIBUTES] = {attribute_int(ATTR_axis, fourier.axis),
                                         attribute_size(ATTR_size, fourier.size),
                                         attribute_size(ATTR_count, fourier.count),
                                         attribute_int(ATTR_inverse, fourier.is_inverse),
                                         attribute_int(ATTR_real, fourier.gives_real),
                                         attribute_int(ATTR_doubles, fourier.doubles),
                                         attribute_int(ATTR_scaling, fourier.scaling)};
    memcpy(attributes, all, sizeof all);
}

Value *build_fft(Builder *builder, Value *real, Value *imaginary, Fourier fourier) {
    Attribute attributes[FOURIER_ATTRIBUTES];
    fourier_attributes(fourier, attributes);
    return build_primitive(builder, PRIM_fft, (Value *[]){real, imaginary}, imaginary ? 2 : 1,
                           attributes, FOURIER_ATTRIBUTES);
}

void unit_root(int64_t turns, int64_t order, double parts[2]) {
    int64_t quarters = (8 * turns + order) / (2 * order);
    double angle = M_PI_2 * (double)(4 * turns - quarters * order) / (double)order;
    double cycle[] = {cos(angle), 0 - sin(angle), 0 - cos(angle), sin(angle)};
    parts[0] = cycle[quarters % 4];
    parts[1] = cycle[(quarters + 1) % 4];
}
