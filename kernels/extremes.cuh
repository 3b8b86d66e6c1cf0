// The first thing to learn of a node, large or small: its centre and its range of targets.
#pragma once

#include "arithmetic.cuh"
#include "block.cuh"

struct Extremes {
    double heaviest = 0;
    double centre = infinity();  // the lowest target among the heaviest rows
    double low = infinity(), high = -infinity();

    __device__ void add(const Extremes& other) {
        if (other.heaviest > heaviest || (other.heaviest == heaviest && other.centre < centre))
            heaviest = other.heaviest, centre = other.centre;
        low = fmin(low, other.low), high = fmax(high, other.high);
    }

    __device__ void add(double target, double weight) { add({weight, target, target, target}); }

    // Without weights, the largest |y - about|^power.
    __device__ double reach(double about, int power) const {
        double distance = fmax(high - about, about - low);
        return power == 2 ? distance * distance : distance;
    }

    __device__ void merge_block() {
        double top = block_reduce(heaviest, Most());
        centre = block_reduce(heaviest == top ? centre : infinity(), Least());
        heaviest = top;
        low = block_reduce(low, Least());
        high = block_reduce(high, Most());
    }
};
