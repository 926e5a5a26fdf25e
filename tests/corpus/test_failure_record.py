import msgspec
import pytest

from entc_compiler import failure_record
from entc_compiler.models import corpus as models

TYPE_PAIRS = [
    (failure_record.FailureRecord, models.FailureSpec),
    (failure_record.Actual, models.ActualSpec),
    (failure_record.Expected, models.ExpectedSpec),
    (failure_record.Symptom, models.SymptomSpec),
    (failure_record.RootCause, models.RootCauseSpec),
    (failure_record.Regression, models.RegressionSpec),
]


@pytest.mark.parametrize(("struct", "model"), TYPE_PAIRS)
def test_struct_has_the_fields_of_its_pydantic_model(struct, model):
    struct_fields = msgspec.structs.fields(struct)
    assert [field.encode_name for field in struct_fields] == list(model.model_fields)
    required_names = {name for name, field in model.model_fields.items() if field.is_required()}
    assert {field.encode_name for field in struct_fields if field.required} <= required_names


def test_convert_record_keeps_only_the_id_of_invalid_data():
    data = {"failure_id": "F-1", "input": "Go.", "failure": {"type": "wrong_tool", "evidence": "Seen."}}
    empty_sections = {"actual": {}, "expected": {}, "root_cause": {}, "regression": {}}
    assert msgspec.to_builtins(failure_record.convert_record(data)) == data | empty_sections
    invalid_record = failure_record.convert_record(data | {"severity": "hihg"})
    assert (invalid_record.failure_id, invalid_record.input) == ("F-1", None)
