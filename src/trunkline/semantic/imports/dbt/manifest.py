"""The parts of a manifest that decide a number. Those of dbt 1.6 to 1.12 are read alike."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from trunkline.semantic.imports.result import Foreign


def _templates(given: Any) -> Any:
    if isinstance(given, dict):
        given = given.get("where_filters", [given])
    listed = given if isinstance(given, list) else [given]
    return [each.get("where_sql_template") if isinstance(each, dict) else each for each in listed]


Name = Annotated[str, AfterValidator(str.lower)]
Filters = Annotated[list[str], BeforeValidator(_templates)]


class Element(Foreign):
    name: Name
    expr: str = ""
    description: str = ""


class Entity(Element):
    type: Name


class TimeParameters(Foreign):
    time_granularity: Name = "day"
    validity_params: dict[str, bool] | None = None


class Dimension(Element):
    type: Name
    is_partition: bool = False
    type_params: TimeParameters = TimeParameters()


class Percentile(Foreign):
    percentile: float = 0.5
    use_discrete_percentile: bool = False


class NonAdditive(Foreign):
    name: Name
    window_choice: Name = "min"
    window_groupings: list[Name] = Field(default_factory=list)


class Aggregation(Foreign):
    agg: Name
    agg_params: Percentile = Percentile()
    agg_time_dimension: Name = ""
    non_additive_dimension: NonAdditive | None = None
    semantic_model: Name = ""


class Measure(Element, Aggregation):
    create_metric: bool = False


class Relation(Foreign):
    alias: str
    schema_name: str = ""
    database: str = ""
    relation_name: str = ""


class Defaults(Foreign):
    agg_time_dimension: Name = ""


class Model(Foreign):
    name: Name
    node_relation: Relation
    defaults: Defaults = Defaults()
    primary_entity: Name = ""
    entities: list[Entity] = Field(default_factory=list)
    dimensions: list[Dimension] = Field(default_factory=list)
    measures: list[Measure] = Field(default_factory=list)


class Window(Foreign):
    count: int
    granularity: Name


class Input(Foreign):
    """A use of a measure or of a metric."""

    name: Name
    alias: Name = ""
    filter: Filters = Field(default_factory=list)
    offset_window: Window | None = None
    offset_to_grain: Name = ""
    join_to_timespine: bool = False
    fill_nulls_with: int | None = None


class Cumulation(Foreign):
    window: Window | None = None
    grain_to_date: Name = ""
    period_agg: Name = "first"
    metric: Input | None = None


class Parameters(Foreign):
    measure: Input | None = None
    metric_aggregation_params: Aggregation | None = None
    expr: str = ""
    numerator: Input | None = None
    denominator: Input | None = None
    metrics: list[Input] = Field(default_factory=list)
    window: Window | None = None
    grain_to_date: Name = ""
    cumulative_type_params: Cumulation = Cumulation()
    join_to_timespine: bool = False
    fill_nulls_with: int | None = None
    is_private: bool = False


class Metric(Foreign):
    name: Name
    type: Name
    type_params: Parameters
    description: str = ""
    label: str = ""
    filter: Filters = Field(default_factory=list)


class SpineColumn(Foreign):
    name: str
    time_granularity: Name = "day"


class Spine(Foreign):
    node_relation: Relation
    primary_column: SpineColumn


class OlderSpine(Foreign):
    location: str
    column_name: str


class Project(Foreign):
    time_spines: list[Spine] = Field(default_factory=list)
    time_spine_table_configurations: list[OlderSpine] = Field(default_factory=list)


class Manifest(Foreign):
    semantic_models: list[Model]
    metrics: list[Metric] = Field(default_factory=list)
    project_configuration: Project = Project()
