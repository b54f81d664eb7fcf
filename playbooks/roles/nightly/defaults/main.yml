nightly_at: ""
nightly_via: ""
