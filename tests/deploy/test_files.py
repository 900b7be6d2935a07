import dataclasses
import importlib
import re
import tomllib
from importlib import resources

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bagwood_cluster.cluster_file import parse_settings, read_cluster_file
from bagwood_cluster.connect import KINDS
from bagwood_cluster.errors import ClusterError
from tests.deploy.image import DEPLOY, PROJECT, instructions, pins

CRD = "operator/deployment/helm/dask-kubernetes-operator/crds/daskcluster.yaml"


def settings_of(kind, path):
    if KINDS[kind]:
        pytest.importorskip(KINDS[kind])
    values = read_cluster_file(path)
    assert values.pop("kind") == kind
    module = importlib.import_module(f"bagwood_cluster.kinds.{kind}")
    return parse_settings(getattr(module, f"{kind.title()}Settings"), values, str(path))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"address"}))
def test_each_kinds_file_is_valid_and_shows_every_setting(kind, tmp_path):
    settings = settings_of(kind, DEPLOY / f"{kind}.yaml")
    text = re.sub(r"(?m)^# (?= *\w+:)", "", (DEPLOY / f"{kind}.yaml").read_text())
    (tmp_path / "all.yaml").write_text(text)
    settings_of(kind, tmp_path / "all.yaml")
    names = {field.name for field in dataclasses.fields(settings)}
    assert names - {"tls"} == yaml.safe_load(text).keys() - {"kind"}


@pytest.mark.parametrize(
    ("walltime", "seconds"),
    [
        ("1", 60),
        ("90", 5400),
        ("5:30", 330),
        ("1:30:00", 5400),
        ("2-3", 183_600),
        ("1-0:5", 86_700),
    ],
)
def test_a_slurm_worker_retires_before_its_walltime(tmp_path, walltime, seconds):
    slurm = pytest.importorskip("bagwood_cluster.kinds.slurm")
    file = tmp_path / "slurm.yaml"
    file.write_text(f"kind: slurm\nthreads: 1\nmemory_limit: 1GB\nwalltime: {walltime}")
    assert slurm.walltime_seconds(settings_of("slurm", file).walltime) == seconds
    lifetime, stagger = slurm.lifetime(seconds)
    assert seconds / 2 <= lifetime - stagger < lifetime + stagger <= seconds - 20
    with pytest.raises(ClusterError, match="walltime"):
        slurm.walltime_seconds(f"{walltime}h")


def test_the_kubernetes_cluster_fits_the_operators_schema():
    from bagwood_cluster.connection import ConnectOptions

    settings = settings_of("kubernetes", DEPLOY / "kubernetes.yaml")
    objects = importlib.import_module("bagwood_cluster.kinds.kubernetes_objects")
    cluster = objects.dask_cluster("bagwood-1", "forests", settings, ConnectOptions(workers=3))
    definition = yaml.load((resources.files("dask_kubernetes") / CRD).read_text(), yaml.CSafeLoader)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    jsonschema.Draft4Validator(schema).validate(cluster)
    assert cluster["spec"]["worker"]["replicas"] == 3
    assert instructions("USER") == [(f"{objects.USER}:{objects.USER}",)]


def test_the_image_pins_its_base_and_versions_that_the_project_accepts():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    for needed in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["s3"]
    ):
        assert pins()[canonicalize_name(needed.name)] in needed.specifier
    assert re.match(r"python:3\.\d+\.\d+-", instructions("FROM")[0][0])
    for file in ("Dockerfile", "compose.yaml", "kubernetes.yaml"):
        assert f"bagwood:{project['version']}" in (DEPLOY / file).read_text()


def test_the_build_context_holds_what_the_image_copies_and_nothing_else():
    rules = [
        line for line in (PROJECT / ".dockerignore").read_text().splitlines() if line[0] != "#"
    ]
    copied = {source for *sources, _ in instructions("COPY") for source in sources}
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied


def test_compose_passes_temporary_s3_credentials_to_the_workers():
    worker = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["worker"]
    credentials = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
    assert credentials <= set(worker["environment"])
