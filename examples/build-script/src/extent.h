struct Extent {
    int width;
    int height;
};
