//! Faults of a slot that stands for several.

declare! {
    PULSE_FOR_EACH_INVALID: "A `for_each` block is malformed, or its axes and its slot's placeholders do not match."
        => "Give each axis a name and some values, and use each name, and no other, in the slot.";
    PULSE_FOR_EACH_EXPR_SPLICE: "A `for_each` placeholder stands inside a formula."
        => "List whole formulas on an axis, and write `\"expression\": {\"$var\": \"axis\"}`.";
}
