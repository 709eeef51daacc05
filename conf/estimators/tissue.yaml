defaults: [imaging]
