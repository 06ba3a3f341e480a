"""Write the files of this folder. It needs the gmsh package, which the tests do not."""

from pathlib import Path

import gmsh

FOLDER = Path(__file__).parent
occ = gmsh.model.occ


def save(name, **options):
    usual = {"MshFileVersion": 4.2, "Binary": 0, "SaveAll": 0, "SaveParametric": 0}
    for option, value in (usual | options).items():
        gmsh.option.setNumber(f"Mesh.{option}", value)
    gmsh.write(str(FOLDER / f"{name}.msh"))


def start(size):
    gmsh.clear()
    gmsh.option.setNumber("Mesh.MeshSizeMin", size)
    gmsh.option.setNumber("Mesh.MeshSizeMax", size)


def two_squares():
    occ.addRectangle(0, 0, 0, 1, 1)
    occ.addRectangle(1, 0, 0, 1, 1)


def name_wall(d):
    """Steel for x < 1 and wool beyond, between a hot and a cold side."""
    groups = {"hot": (d - 1, 0, 0), "cold": (d - 1, 2, 2), "steel": (d, 0, 1), "wool": (d, 1, 2)}
    for name, (dimension, lo, hi) in (groups | {"all parts": (d, 0, 2)}).items():
        found = gmsh.model.getEntitiesInBoundingBox(lo - 0.01, -1, -1, hi + 0.01, 2, 2, dimension)
        gmsh.model.addPhysicalGroup(dimension, [tag for _, tag in found], name=name)


def plane_walls():
    start(0.5)
    two_squares()
    occ.removeAllDuplicates()
    occ.addPoint(5, 5, 0)
    occ.synchronize()
    name_wall(2)
    gmsh.model.mesh.generate(2)
    for version, binary in ((2.2, 0), (2.2, 1), (4.0, 0), (4.1, 0), (4.1, 1), (4.2, 0), (4.2, 1)):
        save(f"wall-{version}" + "-binary" * binary, MshFileVersion=version, Binary=binary)
    save("wall-unused-nodes", SaveAll=1, SaveParametric=1)
    gmsh.model.mesh.clear()
    gmsh.model.mesh.setRecombine(2, 1)
    gmsh.model.mesh.generate(2)
    save("wall-mixed")
    gmsh.model.mesh.setOrder(2)
    save("wall-mixed-order-2", Binary=1)
    gmsh.model.mesh.setOrder(3)
    save("order-3", Binary=1)


def solid_wall():
    """Hexahedra and prisms, in two layers."""
    start(1)
    two_squares()
    occ.removeAllDuplicates()
    occ.extrude([(2, 1), (2, 2)], 0, 0, 1, [2], recombine=True)
    occ.synchronize()
    gmsh.model.mesh.setRecombine(2, 1)
    name_wall(3)
    gmsh.model.mesh.generate(3)
    gmsh.model.mesh.setOrder(2)
    save("solid-wall", Binary=1)


def round_ones():
    for name, d, size in (("disc", 2, 0.4), ("ball", 3, 0.7)):
        start(size)
        occ.addDisk(0, 0, 0, 1, 1) if d == 2 else occ.addSphere(0, 0, 0, 1)
        occ.synchronize()
        gmsh.model.mesh.generate(d)
        gmsh.model.mesh.setOrder(2)
        save(name, Binary=1)


def unjoined():
    start(1)
    two_squares()
    occ.synchronize()
    gmsh.model.mesh.generate(2)
    save("unjoined")


if __name__ == "__main__":
    gmsh.initialize()
    gmsh.option.setNumber("General.Terminal", 0)
    plane_walls()
    solid_wall()
    round_ones()
    unjoined()
