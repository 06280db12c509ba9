"""Mesh generation: wall cells, a constrained Delaunay triangulation and its Voronoi dual."""

from shapeopt_surrogates.flow.meshing.voronoi import Mesh, build_rings, mesh_body, mesh_fluid
from shapeopt_surrogates.flow.meshing.wall import MeshError, Wall, discretise_wall

__all__ = ["Mesh", "MeshError", "Wall", "build_rings", "discretise_wall", "mesh_body", "mesh_fluid"]
