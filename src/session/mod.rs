//! One launch, from start to teardown.
