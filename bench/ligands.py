"""Deposited ligands as the truth for blobs and fits, and dictionaries that do not give their pose away."""

import itertools
import math
from pathlib import Path

import gemmi

LONGEST_BOND = 1.95
LEAST_CHIRAL_VOLUME = 1.5  # A^3; a smaller one marks a flat atom


def read_heavy_atoms(path: Path) -> gemmi.Structure:
    # The example is old enough to have line numbers where the elements now stand.
    model = gemmi.read_pdb(str(path), 72) if path.suffix == ".pdb" else gemmi.read_structure(str(path))
    model.setup_entities()
    model.remove_hydrogens()
    return model


def deposited(final: Path, name: str) -> gemmi.Residue:
    return next(
        residue for chain in read_heavy_atoms(final)[0] for residue in chain if residue.name == name
    ).clone()


def beside(refined: gemmi.Structure, final: Path, name: str) -> gemmi.Residue:
    """The deposited ligand, moved with the chain that lies best on the first of the refined model."""
    first = refined[0][0].get_polymer()
    model = read_heavy_atoms(final)
    fits = [
        gemmi.calculate_superposition(
            first, chain.get_polymer(), gemmi.PolymerType.PeptideL, gemmi.SupSelect.CaP
        )
        for chain in model[0]
        if len(chain.get_polymer()) > 0
    ]
    transform = min(fits, key=lambda fit: fit.rmsd).transform
    ligand = deposited(final, name)
    for atom in ligand:
        atom.pos = gemmi.Position(transform.apply(atom.pos))
    return ligand


def dictionary_text(ligand: gemmi.Residue) -> str:
    """Bonds, angles, hands and flat atoms as in the residue; no coordinates, bond orders or torsions."""
    rows: dict[str, list[str]] = {kind: [] for kind in ("atom", "bond", "angle", "chir", "plane_atom")}
    for atom in ligand:
        near = [other for other in ligand if 0 < other.pos.dist(atom.pos) < LONGEST_BOND]
        rows["atom"].append(f'"{atom.name}" {atom.element.name}')
        rows["bond"] += [
            f'"{other.name}" "{atom.name}" {other.pos.dist(atom.pos):.3f} 0.02'
            for other in near
            if other.name < atom.name
        ]
        for a, b in itertools.combinations(near, 2):
            angle = math.degrees(gemmi.calculate_angle(a.pos, atom.pos, b.pos))
            rows["angle"].append(f'"{a.name}" "{atom.name}" "{b.name}" {angle:.1f} 3')
        if len(near) < 3:
            continue
        four = [atom, *near[:3]]
        u, v, w = (other.pos - atom.pos for other in near[:3])
        volume = u.dot(v.cross(w))
        if abs(volume) < LEAST_CHIRAL_VOLUME:
            rows["plane_atom"] += [f'"{atom.name}" "{member.name}" 0.02' for member in four]
        else:
            names = " ".join(f'"{member.name}"' for member in four)
            rows["chir"].append(f"{names} {'positive' if volume > 0 else 'negative'}")
    columns = {
        "atom": "atom_id type_symbol",
        "bond": "atom_id_1 atom_id_2 value_dist value_dist_esd",
        "angle": "atom_id_1 atom_id_2 atom_id_3 value_angle value_angle_esd",
        "chir": "atom_id_centre atom_id_1 atom_id_2 atom_id_3 volume_sign",
        "plane_atom": "plane_id atom_id dist_esd",
    }
    lines = [f"data_comp_{ligand.name}"]
    for kind, values in rows.items():
        if values:
            lines += ["loop_", *(f"_chem_comp_{kind}.{item}" for item in ["comp_id", *columns[kind].split()])]
            lines += [f"{ligand.name} {row}" for row in values]
    return "\n".join(lines) + "\n"


def distance_to(
    ligand: gemmi.Residue, point: gemmi.Position, cell: gemmi.UnitCell, element: str = ""
) -> float:
    """To the nearest atom, of that element if one is given, in any symmetry copy."""
    atoms = [atom for atom in ligand if element in ("", atom.element.name)]
    return min(cell.find_nearest_image(point, atom.pos).dist() for atom in atoms)


def rms_distances(ligand: gemmi.Residue, fitted: gemmi.Residue, cell: gemmi.UnitCell) -> tuple[float, float]:
    """To the atom of the same name, and to the nearest of its element, which allows for symmetry."""
    by_name = [cell.find_nearest_image(atom.pos, ligand[atom.name][0].pos).dist() for atom in fitted]
    by_element = [distance_to(ligand, atom.pos, cell, atom.element.name) for atom in fitted]
    return math.hypot(*by_name) / math.sqrt(len(fitted)), math.hypot(*by_element) / math.sqrt(len(fitted))
