"""scikit-learn's estimators, as adapters over the engine. Import them from ``lineal``.

``base`` predicts, ``inputs`` and ``frames`` read users' data, ``parameters`` checks their options,
``exact`` joins them to the engine, and ``splits`` and ``search`` serve the classes that end in CV.
"""
