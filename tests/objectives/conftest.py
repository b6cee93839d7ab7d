import numpy as np
import pytest
import skfem
from scipy import sparse
from scipy.sparse.linalg import splu
from skfem.helpers import ddot, sym_grad, trace

import topogan as tg
from topogan.mechanics.fem.pins import Pin


@pytest.fixture(scope="session")
def by_skfem():
    """Solves a problem with scikit-fem: the state, and each element's worst von Mises stress."""

    def solve(problem, density):
        count, (side, thickness), law = problem.dimensions, problem.scale, problem.physics
        kind = (skfem.MeshQuad, skfem.ElementQuad1), (skfem.MeshHex, skfem.ElementHex1)
        mesh_type, element = kind[count - 2]
        mesh = mesh_type.init_tensor(*(side * np.arange(n + 1.0) for n in problem.shape[::-1]))
        basis = skfem.Basis(mesh, skfem.ElementVector(element()), intorder=2)

        def indices(points, last):
            x, *others = np.floor(points / side + 1e-9).astype(int)
            return (
                *(n - 1 + last - i for n, i in zip(problem.shape, others[::-1], strict=False)),
                x,
            )

        nodes, cells = indices(mesh.p, 1), indices(mesh.p[:, mesh.t].mean(axis=1), 0)
        amount = 1.0 * np.asarray(density)[cells][:, None]
        scale = law.void + (1 - law.void) * amount**law.penalty
        shear = law.young / (2 + 2 * law.poisson)
        lame = 2 * shear * law.poisson / (1 - (count - 1) * law.poisson)
        thickness = thickness if count == 2 else 1

        @skfem.BilinearForm
        def form(u, v, _):
            strain, other = sym_grad(u), sym_grad(v)
            return scale * (2 * shear * ddot(strain, other) + lame * trace(strain) * trace(other))

        def flat(nodal):
            values = basis.zeros()
            values[basis.nodal_dofs] = nodal[:, *nodes]
            return values

        matrix, loads = thickness * form.assemble(basis), np.array([*map(flat, problem.loads)])
        if problem.springs is not None:
            matrix += sparse.diags(flat(problem.springs))
        if problem.gravity:
            weight = thickness * law.density * np.reshape(problem.gravity, (-1, 1, 1))
            loads += skfem.LinearForm(lambda v, _: amount * (weight * v).sum(0)).assemble(basis)
        free = [sparse.identity(basis.N, format="csc")[:, flat(problem.fixed) == 0]]
        for wall, centre in problem.pins:  # one more DOF each, which turns the wall about z
            middle = side * np.array([[centre[-1]], [problem.height - centre[-2]]])
            x, y = (mesh.p[:2] - middle) * wall[nodes]
            free.append(sparse.csc_array((basis.N, 1)).tolil())
            free[-1][basis.nodal_dofs[:2].ravel(), 0] = np.append(-y, x)[:, None]
        free = sparse.hstack(free, format="csc")
        moved = (free @ splu((free.T @ matrix @ free).tocsc()).solve(free.T @ loads.T)).T

        state, stress = np.zeros(problem.loads.shape), np.zeros(problem.shape)
        for case, values in zip(state, moved, strict=True):
            case[:, *nodes] = values[basis.nodal_dofs]
            strain = sym_grad(basis.interpolate(values)).mean(axis=-1)
            tensor = np.zeros((3, 3, mesh.nelements))
            tensor[:count, :count] = 2 * shear * strain + lame * np.eye(count)[..., None] * trace(
                strain
            )
            deviator = tensor - np.eye(3)[..., None] * trace(tensor) / 3
            von_mises = scale[:, 0] * np.sqrt(1.5 * ddot(deviator, deviator))
            stress[cells] = np.maximum(stress[cells], von_mises)
        return state, stress

    return solve


@pytest.fixture(scope="session")
def with_everything():
    """Makes a problem without any symmetry that has springs, pins, gravity and a size."""

    def make(shape, cases=2, pins=2, **options):
        rng, nodes = np.random.default_rng(0), tuple(np.add(shape, 1))
        fixed, walls = np.zeros((len(shape), *nodes), bool), np.zeros((2, *nodes), bool)
        fixed[1, ..., -1, -2] = walls[0, ..., :2, :2] = walls[1, ..., 2:4, 4:6] = True
        along = [None] * (len(shape) - 2)
        given = {
            "springs": rng.uniform(0, 2, fixed.shape) * (rng.random(fixed.shape) < 0.05),
            "pins": [Pin(walls[0], [*along, 0.4, 0.7]), Pin(walls[1], [*along, 2.5, 4.5])][:pins],
            "gravity": [0.02, -0.05, 0.01][: len(shape)],
            "physics": tg.Elasticity(young=3, density=2, yield_stress=5),
            "element_size": 1.5,
            "thickness": 2 if len(shape) == 2 else None,
        }
        loads = rng.normal(size=(cases, *fixed.shape))
        return tg.Problem(fixed, loads, 0.5, **given | options)

    return make
