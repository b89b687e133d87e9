#pragma once

#include <string>
#include <vector>

#include "solve/place/search_model.hpp"

namespace harker::place {

/// Whether the longest chains of the two could stand for the same molecule.
bool sequences_match(const SearchModel& a, const SearchModel& b);

/// Superposes the longest chain of `other` on that of `model`, and adds it to the ensemble if their cores
/// agree.
bool add_to_ensemble(SearchModel& model, const SearchModel& other);

/// Gives each protein chain the names and numbers of the sequence, in one-letter code, that it matches best.
/// Insertions are dropped and differing side chains cut back to the gamma carbon (Schwarzenbacher et al.
/// 2004, Acta Cryst. D60, 1229). A chain that matches none stays as it is.
void prune_to_sequences(SearchModel& model, const std::vector<std::string>& sequences);

/// The error to expect of a model that has been pruned to a sequence, in A. A prediction's does not follow
/// from its sequence.
std::optional<double> expected_rmsd(const SearchModel& model);

/// The share of the crystal that the likeliest whole number of sets of these sequences fills.
double likeliest_occupancy(const std::vector<std::string>& sequences, double asu_volume);

}  // namespace harker::place
