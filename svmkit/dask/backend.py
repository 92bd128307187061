"""What the lower layers may ask of Dask. They reach it through `svmkit.base.backend`."""

from svmkit.dask.client.connecting import connected as connected
from svmkit.dask.partitions.assembly import PartitionedAssembler as PartitionedAssembler
from svmkit.dask.partitions.intake import partitioned_sample as partitioned_sample
from svmkit.dask.partitions.landmarks import shared_basis as shared_basis
from svmkit.dask.partitions.refusals import check_recipe as check_recipe
from svmkit.dask.partitions.results import weights_and_support as weights_and_support
from svmkit.dask.partitions.scoring import by_block as by_block
from svmkit.dask.partitions.scoring import hits as hits
from svmkit.dask.partitions.scoring import r2 as r2
from svmkit.dask.tables.dataset import RemoteDataset as RemoteDataset
from svmkit.dask.workflows.remote_folds import RemoteFolds as RemoteFolds
from svmkit.dask.workflows.remote_jobs import run_on_cluster as run_on_cluster
from svmkit.dask.workflows.remote_table import RemoteTable as RemoteTable
from svmkit.dask.workflows.remote_table import parts_on_partitions as parts_on_partitions
