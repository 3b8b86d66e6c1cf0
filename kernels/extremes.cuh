// The first thing to learn of a node, large or small: its centre and its range of targets.
#pragma once

#include "arithmetic.cuh"
#include "block.cuh"

struct Extremes {
    double heaviest = 0;
    double centre = infinity();  // the lowest target among the heaviest rows
    double low = infinity(), high = -infinity();

    __device__ void add(double target, double weight) {
        if (weight > heaviest || (weight == heaviest && target < centre))
            heaviest = weight, centre = target;
        low = fmin(low, target), high = fmax(high, target);
    }

    __device__ void merge_block() {
        double top = block_reduce(heaviest, Most());
        centre = block_reduce(heaviest == top ? centre : infinity(), Least());
        heaviest = top;
        low = block_reduce(low, Least());
        high = block_reduce(high, Most());
    }
};
